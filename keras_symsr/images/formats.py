"""The file formats: how each is recognised, what it can hold, and which module reads and writes it."""

import importlib
import mimetypes
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from keras_symsr.errors import InputError


@dataclass(frozen=True)
class Format:
    name: str
    module_name: str
    endings: tuple[str, ...]
    # What the start of a file matches.
    signature: bytes
    colours: tuple[str, ...] = ("grey", "rgb")
    # None stands for every sample type.
    dtypes: tuple[str, ...] | None = ("uint8",)
    alpha: bool = True
    profile: bool = True
    # Whether it has a place for EXIF and XMP.
    describes: bool = True
    animation: bool = False
    max_side: int = 2**31 - 1
    # Whether it is written a strip at a time.
    streams: bool = False
    # Whether it can be written without loss, and the default for when it is not.
    lossless: bool = True
    quality: int | None = None

    @property
    def module(self) -> ModuleType:
        """Imported when needed, for a quick start. That of a picture has `read(path)` and `write(picture, path)`."""
        return importlib.import_module(f"keras_symsr.images.{self.module_name}")


_DEEP = "uint8", "uint16"

PNG = Format("PNG", "png", (".png", ".apng"), rb"\x89PNG\r\n\x1a\n", dtypes=_DEEP, animation=True, streams=True)
JPEG = Format(
    "JPEG", "jpeg", (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), rb"\xff\xd8\xff", ("grey", "rgb", "cmyk"),
    alpha=False, max_side=65500, streams=True, lossless=False, quality=95,
)  # fmt: skip
TIFF = Format(
    "TIFF", "tiff", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", ("grey", "ink", "rgb", "cmyk", "lab"), None, streams=True
)
WEBP = Format("WebP", "webp", (".webp",), rb"RIFF....WEBP", ("rgb",), animation=True, max_side=16383, quality=95)
AVIF = Format(
    "AVIF",
    "avif",
    (".avif",),
    rb"....ftyp(....){0,12}avi[fs]",
    dtypes=_DEEP,
    animation=True,
    max_side=16384,
    lossless=False,
    quality=85,
)
HEIC = Format(
    "HEIC",
    "heic",
    (".heic", ".heif", ".hif"),
    rb"....ftyp(he[iv][cxms]|m[is]f1)",
    dtypes=_DEEP,
    max_side=32768,
    lossless=False,
    quality=70,
)
JPEG2000 = Format(
    "JPEG 2000",
    "jpeg2000",
    (".jp2", ".jpf", ".jpx", ".j2k"),
    rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    dtypes=_DEEP,
    quality=95,
)
GIF = Format("GIF", "gif", (".gif",), rb"GIF8[79]a", profile=False, describes=False, animation=True, max_side=65535)
BMP = Format("BMP", "bmp", (".bmp",), rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0", profile=False, describes=False)
PNM = Format(
    "PNM", "pnm", (".pnm", ".pgm", ".ppm", ".pbm"), rb"P[1-6]\s", dtypes=_DEEP,
    alpha=False, profile=False, describes=False, streams=True,
)  # fmt: skip
DDS = Format("DDS", "dds", (".dds",), rb"DDS \x7c")
# It has no signature, so its ending decides.
TGA = Format("TGA", "tga", (".tga",), rb"(?!)", profile=False, describes=False, max_side=65535)
PDF = Format("PDF", "pdf", (".pdf",), rb"\s*%PDF-")
VIDEO = Format(
    "video",
    "video",
    (".mp4", ".m4v", ".mov", ".mkv", ".webm"),
    rb"....(ftyp(?!crx |M4[AB] )|moov|mdat|wide)|\x1aE\xdf\xa3",
)

PICTURE_FORMATS = PNG, JPEG, TIFF, WEBP, AVIF, HEIC, JPEG2000, GIF, BMP, PNM, TGA, DDS
FORMATS = *PICTURE_FORMATS, PDF, VIDEO
BY_ENDING = {ending: format for format in FORMATS for ending in format.endings}

RAW_ENDINGS = frozenset(
    [
        ".3fr",
        ".arw",
        ".cr2",
        ".cr3",
        ".crw",
        ".dcr",
        ".dng",
        ".erf",
        ".iiq",
        ".kdc",
        ".mef",
        ".mos",
        ".mrw",
        ".nef",
        ".nrw",
        ".orf",
        ".pef",
        ".raf",
        ".raw",
        ".rw2",
        ".rwl",
        ".sr2",
        ".srf",
        ".srw",
        ".x3f",
    ]
)
# Pictures that `mimetypes` may not know.
_OTHER_ENDINGS = frozenset(
    [
        ".ai",
        ".czi",
        ".dcm",
        ".djvu",
        ".eps",
        ".exr",
        ".fit",
        ".fits",
        ".hdr",
        ".jb2",
        ".jxl",
        ".jxr",
        ".kra",
        ".ktx",
        ".ktx2",
        ".lif",
        ".lsm",
        ".m2ts",
        ".mts",
        ".nd2",
        ".ndpi",
        ".ora",
        ".pam",
        ".pcx",
        ".pfm",
        ".psb",
        ".psd",
        ".qoi",
        ".svs",
        ".wmv",
        ".xcf",
    ]
)


def is_picture_name(path: Path) -> bool:
    """Whether its ending says that it is a picture or a film, of a kind that we read or of any other."""
    ending = path.suffix.lower()
    if ending in BY_ENDING or ending in RAW_ENDINGS or ending in _OTHER_ENDINGS:
        return True
    return (mimetypes.guess_type(f"name{ending}")[0] or "").startswith(("image/", "video/"))


def format_for_ending(path: Path) -> Format:
    format = BY_ENDING.get(path.suffix.lower())
    if format is None or format is DDS:
        names = ", ".join(format.name for format in FORMATS if format is not DDS)
        raise InputError(f"{path}: cannot write {path.suffix or 'a name with no ending'}; use one of {names}")
    return format


def sniffed(path: Path) -> Format | None:
    with path.open("rb") as file:
        head = file.read(64)
    return next((format for format in FORMATS if re.match(format.signature, head, re.DOTALL)), None)


def format_of_content(path: Path) -> Format:
    ending = path.suffix.lower()
    if ending in RAW_ENDINGS:
        raise InputError("camera raw files are not supported: develop it to TIFF or JPEG first")
    if format := sniffed(path) or (TGA if ending in TGA.endings and path.stat().st_size else None):
        return format
    if not path.stat().st_size:
        raise InputError("the file is empty")
    if is_picture_name(path) and ending not in BY_ENDING:
        raise InputError(f"{ending[1:].upper()} files are not supported")
    if path.stat().st_size < 16:
        raise InputError("the file is truncated, or not an image")
    raise InputError(f"not an image in a supported format ({', '.join(format.name for format in FORMATS)})")
