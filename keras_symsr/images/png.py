"""PNG. libvips decodes it a strip at a time and with all 16 bits. ISA-L deflates it five times as fast as zlib."""

import itertools
import struct
import zlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import numpy as np
from isal import isal_zlib

from keras_symsr.errors import InputError
from keras_symsr.images import pillow, vips
from keras_symsr.images.exif import Exif
from keras_symsr.images.metadata import with_iptc
from keras_symsr.images.picture import Metadata, Page, Picture
from keras_symsr.imaging.raster import Raster, check_size

_SIGNATURE, _XMP_KEY = b"\x89PNG\r\n\x1a\n", "XML:com.adobe.xmp"
_COLOUR_CHUNKS = b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI"
_TEXT_CHUNKS = b"tEXt", b"zTXt", b"iTXt"
_MOST_INFLATED_BYTES = 1 << 26
# ImageMagick and GIMP repeat EXIF, XMP and IPTC under these keys.
_REPEATS = "raw profile type", "exif", "xml:com.adobe.xmp", "xmp", "iptc", "thumb::"
_UP = 2


def _chunks(path: Path) -> list[tuple[bytes, bytes]]:
    """Skips over the pixels, since EXIF and text may follow them."""
    chunks, size, name = [], path.stat().st_size, b""
    with path.open("rb") as file:
        start = file.seek(len(_SIGNATURE))
        while name != b"IEND" and start + 8 <= size:
            length, name = struct.unpack(">I4s", file.read(8))
            if start + 8 + length > size:
                raise InputError("the file is truncated")
            chunks.append((name, b"" if name in (b"IDAT", b"fdAT") else file.read(length)))
            start = file.seek(start + length + 12)
    return chunks


def _inflated(data: bytes) -> bytes:
    """Nothing, if it is broken or huge: a note is no reason to refuse a picture."""
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(data, _MOST_INFLATED_BYTES)
    except zlib.error:
        return b""
    return content if inflater.eof else b""


def _text(name: bytes, body: bytes) -> tuple[str, str]:
    key, _, rest = body.partition(b"\0")
    if name == b"iTXt":
        text = rest[2:].split(b"\0", 2)[-1]
        return key.decode("latin-1"), (_inflated(text) if rest[:1] == b"\1" else text).decode(errors="surrogateescape")
    return key.decode("latin-1"), (_inflated(rest[1:]) if name == b"zTXt" else rest).decode("latin-1")


def _metadata(chunks: list[tuple[bytes, bytes]]) -> Metadata:
    first, text = dict(reversed(chunks)), dict(_text(name, body) for name, body in chunks if name in _TEXT_CHUNKS)

    def profile(*kinds: str) -> bytes:
        stored = next((text[key] for kind in kinds if (key := f"Raw profile type {kind}") in text), "")
        return bytes.fromhex("".join(stored.split("\n")[3:]))

    across, down, in_metres = struct.unpack(">IIB", first.get(b"pHYs", b"").ljust(9, b"\0")[:9])
    xmp = text.get(_XMP_KEY, "").encode(errors="surrogateescape") or profile("xmp") or None
    return Metadata(
        dpi=(across * 0.0254, down * 0.0254) if in_metres and across and down else None,
        aspect=(across, down) if across and down and not in_metres else None,
        icc=_inflated(first.get(b"iCCP", b"").partition(b"\0")[2][1:]) or None,
        exif=Exif.parse(first.get(b"eXIf") or profile("exif", "APP1")),
        xmp=with_iptc(xmp, profile("iptc", "8bim")),
        colour_chunks={name: first[name] for name in _COLOUR_CHUNKS if name in first},
        text={key: value for key, value in text.items() if value and not key.lower().startswith(_REPEATS)},
    )


def _deep_animation(content: bytes, chunks: list[tuple[bytes, bytes]], metadata: Metadata) -> Picture:
    """Pillow cuts 16-bit frames to 8 bits, or to white."""
    import imagecodecs

    controls, names = [body for name, body in chunks if name == b"fcTL"], [name for name, _ in chunks]
    frames = imagecodecs.apng_decode(content)
    if names.index(b"IDAT") < names.index(b"fcTL") and len(frames) > len(controls):
        frames = frames[1:]
    delays = [struct.unpack_from(">HH", control, 20) for control in controls]
    pages = [
        pillow.page_of(np.atleast_3d(frame), metadata, duration_ms=1000 * count / (per_second or 100))
        for frame, (count, per_second) in zip(frames, delays, strict=True)
    ]
    return Picture(pages, int.from_bytes(dict(chunks)[b"acTL"][4:]))


def read(path: Path) -> Picture:
    chunks = _chunks(path)
    first = dict(chunks)
    if b"CgBI" in first:
        raise InputError("Apple's CgBI variant of PNG is not supported")
    width, height, bits, colour_type, interlaced = struct.unpack(">IIBB2xB", first[b"IHDR"])
    frames = int.from_bytes(first.get(b"acTL", b"")[:4])
    check_size(width, height, max(1, frames))
    metadata = _metadata(chunks)
    if frames > 1 and bits == 16:
        return _deep_animation(path.read_bytes(), chunks, metadata)
    if frames > 1:
        from PIL import PngImagePlugin

        return pillow.read_frames(PngImagePlugin.PngImageFile, path.read_bytes(), metadata)
    bilevel = bits == 1 and colour_type == 0 and b"tRNS" not in first
    if interlaced:
        # It has to be held whole, for which libvips would use its threads.
        import imagecodecs

        pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        return Picture([pillow.page_of(pixels, metadata, bilevel=bilevel)])

    def open_pixels() -> Raster:
        return vips.streamed(path, "pngload", unlimited=True)

    channels = open_pixels().channels
    return Picture([Page(open_pixels, "rgb" if channels > 2 else "grey", channels % 2 == 0, metadata, bilevel=bilevel)])


def deflated(raster: Raster, bilevel: bool = False) -> Iterator[bytes]:
    """A zlib stream of the rows, each as its difference from the row above. A PDF takes the same."""
    deflater, above = zlib.compressobj() if bilevel else isal_zlib.compressobj(1), np.uint8(0)
    for strip in raster.strips():
        stored = (
            np.packbits(strip > 127, axis=1)
            if bilevel
            else strip.astype(raster.dtype.newbyteorder(">"), "C", copy=False)
        )
        rows = stored.reshape(len(strip), -1).view(np.uint8)
        lines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
        lines[:, 0], lines[0, 1:] = _UP, rows[0] - above
        np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
        above = rows[-1].copy()
        yield deflater.compress(lines.data)
    yield deflater.flush()


def _write_chunk(file: BinaryIO, name: bytes, body: bytes) -> None:
    file.writelines([struct.pack(">I4s", len(body), name), body, isal_zlib.crc32(body, zlib.crc32(name)).to_bytes(4)])


def _text_chunk(key: str, text: str, as_utf8: bool = False) -> tuple[bytes, bytes]:
    if as_utf8 or max(text, default="") > "\xff":
        return b"iTXt", key.encode("latin-1") + bytes(5) + text.encode(errors="surrogateescape")
    return b"tEXt", f"{key}\0{text}".encode("latin-1")


def _metadata_chunks(metadata: Metadata) -> Iterator[tuple[bytes, bytes]]:
    yield from metadata.colour_chunks.items()
    if metadata.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.dpi:
        yield b"pHYs", struct.pack(">IIB", *(min(round(dpi / 0.0254), 2**31 - 1) for dpi in metadata.dpi), 1)
    elif metadata.aspect:
        yield b"pHYs", struct.pack(">IIB", *metadata.aspect, 0)
    if metadata.exif.tags:
        yield b"eXIf", metadata.exif.encoded()
    if metadata.xmp:
        yield _text_chunk(_XMP_KEY, metadata.xmp.decode(errors="surrogateescape"), as_utf8=True)
    yield from itertools.starmap(_text_chunk, metadata.text.items())


def write(picture: Picture, path: Path) -> None:
    first, raster, numbers = picture.pages[0], picture.pages[0].open(), itertools.count()
    bits, colour_type = 1 if first.bilevel else 8 * raster.dtype.itemsize, (0, 4, 2, 6)[raster.channels - 1]
    with path.open("wb") as file:
        file.write(_SIGNATURE)
        _write_chunk(file, b"IHDR", struct.pack(">IIBB3x", raster.width, raster.height, bits, colour_type))
        for name, body in _metadata_chunks(first.metadata):
            _write_chunk(file, name, body)
        if picture.animated:
            _write_chunk(file, b"acTL", struct.pack(">II", len(picture.pages), picture.plays))
        for page in picture.pages:
            if picture.animated:
                seconds = (page.duration_ms or 0) / 1000
                delay = Fraction(min(seconds, 65535)).limit_denominator(max(1, int(65535 / max(seconds, 1))))
                size = raster.width, raster.height
                _write_chunk(file, b"fcTL", struct.pack(">III8xHH2x", next(numbers), *size, *delay.as_integer_ratio()))
            for part in filter(None, deflated(raster if page is first else page.open(), first.bilevel)):
                if page is first:
                    _write_chunk(file, b"IDAT", part)
                else:
                    _write_chunk(file, b"fdAT", next(numbers).to_bytes(4) + part)
        _write_chunk(file, b"IEND", b"")
