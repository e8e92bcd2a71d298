"""EXIF: what is known to be harmless, and what enlargement makes stale."""

import struct
from dataclasses import dataclass, field

from PIL.ExifTags import IFD, Base

from keras_symsr.images import ifd
from keras_symsr.images.ifd import Directory, Entry

HEADER = b"Exif\0\0"


def _tags(names: str) -> frozenset[int]:
    return frozenset(Base[name] for name in names.split())


# The tags of a first directory that describe the picture, and not how it is stored.
DESCRIPTIVE = _tags("""
    DocumentName ImageDescription PageName Artist Copyright Make Model Software HostComputer DateTime
    Rating RatingPercent XPTitle XPComment XPAuthor XPKeywords XPSubject
""")
_RESOLUTION = _tags("XResolution YResolution ResolutionUnit")
_SAFE = DESCRIPTIVE | _RESOLUTION | {IFD.Exif, IFD.Interop} | _tags("""
    ImageWidth ImageLength ExifImageWidth ExifImageHeight YCbCrPositioning WhitePoint PrimaryChromaticities
    ExifVersion FlashPixVersion ComponentsConfiguration ColorSpace Gamma InteropIndex
    UserComment CameraOwnerName DateTimeOriginal DateTimeDigitized OffsetTime OffsetTimeOriginal OffsetTimeDigitized
    SubsecTime SubsecTimeOriginal SubsecTimeDigitized LensMake LensModel LensSpecification
    BodySerialNumber LensSerialNumber RecommendedExposureIndex
    ExposureTime FNumber ExposureProgram ISOSpeedRatings SensitivityType StandardOutputSensitivity
    ISOSpeed ShutterSpeedValue ApertureValue BrightnessValue ExposureBiasValue MaxApertureValue SubjectDistance
    MeteringMode LightSource Flash FocalLength FocalLengthIn35mmFilm FocalPlaneXResolution FocalPlaneYResolution
    FocalPlaneResolutionUnit ExposureIndex SensingMethod FileSource SceneType CustomRendered ExposureMode WhiteBalance
    DigitalZoomRatio SceneCaptureType GainControl Contrast Saturation Sharpness SubjectDistanceRange CompositeImage
""")  # fmt: skip
# Places in the old pixels, facts of the old encoding, pointers into the old file, and blocks that are carried apart.
_STALE = {0x9214} | _tags("""
    Orientation SubjectLocation CompressedBitsPerPixel RelatedImageWidth RelatedImageLength BitsPerSample Compression
    PhotometricInterpretation SamplesPerPixel PlanarConfiguration YCbCrSubSampling StripOffsets
    StripByteCounts RowsPerStrip
    TileOffsets TileByteCounts SubIFDs JpegIFOffset JpegIFByteCount XMLPacket IPTCNAA ImageResources InterColorProfile
""")  # fmt: skip
_INCHES_PER_UNIT = {2: 1.0, 3: 1 / 2.54}
_MOST_NOTE_OFFSET = 20_000


@dataclass(frozen=True)
class Exif:
    tags: Directory = field(default_factory=dict)
    thumbnail: bytes = b""
    thumbnail_orientation: int = 1

    @classmethod
    def parse(cls, block: bytes | None) -> Exif:
        content = (block or b"").removeprefix(HEADER)
        if not content.startswith((b"II*\0", b"MM\0*")):
            return cls()
        reader = ifd.Reader(content)
        tags, second = reader.directory(reader.following()), reader.directory(reader.following(reader.following()))
        start, size = (int(ifd.number(second, tag)) for tag in (Base.JpegIFOffset, Base.JpegIFByteCount))
        return cls(tags, content[start : start + size], int(ifd.number(tags, Base.Orientation, 1)) % 9)

    @property
    def orientation(self) -> int | None:
        return int(ifd.number(self.tags, Base.Orientation)) or None

    def encoded(self) -> bytes:
        """Without `HEADER`. Empty if there are no tags."""
        if not self.tags:
            return b""
        note, content = ifd.subdirectory(self.tags, IFD.Exif).get(Base.MakerNote), bytearray(8)
        # Many makers' notes point into themselves from the start of the block, so they must stay where they were.
        stays = isinstance(note, Entry) and len(note.data) > 4 and 8 <= note.offset < _MOST_NOTE_OFFSET
        if stays and isinstance(note, Entry):
            content = content.ljust(note.offset, b"\0") + note.data + b"\0" * ((note.offset + len(note.data)) % 2)
        content[:8] = ifd.header(len(content))
        first, pointer = ifd.encoded(self.tags, len(content), placed=[Base.MakerNote] if stays else [])
        content += first
        if self.thumbnail:
            second: Directory = {
                Base.Compression: Entry.of(ifd.SHORT, 6),
                Base.Orientation: Entry.of(ifd.SHORT, self.thumbnail_orientation),
                Base.JpegIFOffset: Entry.of(ifd.LONG, len(content)),
                Base.JpegIFByteCount: Entry.of(ifd.LONG, len(self.thumbnail)),
            }
            content += self.thumbnail + b"\0" * (len(self.thumbnail) % 2)
            struct.pack_into("<I", content, pointer, len(content))
            content += ifd.encoded(second, len(content))[0]
        return bytes(content)

    def carried(
        self, size: tuple[int, int], factors: tuple[float, float], dpi: tuple[float, float] | None, everything: bool
    ) -> Exif:
        """For the upright, enlarged picture. Unless `everything`, only the tags on the safe list stay."""
        across, down = (Entry.of(ifd.LONG, side) for side in size)
        updates = {
            Base.ImageWidth: across,
            Base.ImageLength: down,
            Base.ExifImageWidth: across,
            Base.ExifImageHeight: down,
        }
        details = ifd.subdirectory(self.tags, IFD.Exif)
        for tag, factor in zip((Base.FocalPlaneXResolution, Base.FocalPlaneYResolution), factors, strict=True):
            updates[tag] = Entry.of(ifd.RATIONAL, abs(ifd.number(details, tag)) * factor)

        def kept(directory: Directory) -> Directory:
            return {
                tag: kept(entry) if isinstance(entry, dict) else updates.get(tag, entry)  # type: ignore[call-overload]
                for tag, entry in directory.items()
                if tag not in _STALE and (everything or tag in _SAFE)
            }

        tags = kept(self.tags)
        if dpi and Base.XResolution in tags:
            tags |= resolution_tags(dpi, unit=2)
        return Exif(tags, self.thumbnail if everything else b"", self.thumbnail_orientation)


def resolution_tags(resolution: tuple[float, float], unit: int) -> Directory:
    across, down = (Entry.of(ifd.RATIONAL, value) for value in resolution)
    return {Base.XResolution: across, Base.YResolution: down, Base.ResolutionUnit: Entry.of(ifd.SHORT, unit)}


def stated_dpi(tags: Directory) -> tuple[float, float] | None:
    """The resolution in EXIF or TIFF tags, if they give one in a real unit."""
    inches, across = (
        _INCHES_PER_UNIT.get(int(ifd.number(tags, Base.ResolutionUnit, 2))),
        ifd.number(tags, Base.XResolution),
    )
    down = ifd.number(tags, Base.YResolution, across)
    return (across / inches, down / inches) if inches and 0 < min(across, down) <= max(across, down) < 1e9 else None
