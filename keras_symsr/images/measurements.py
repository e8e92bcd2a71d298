"""The TIFF tags that say what the pixels measure and where: GeoTIFF's, ImageJ's, OME's and tifffile's."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL.ExifTags import Base

from keras_symsr.images import ifd
from keras_symsr.images.ifd import Directory, Entry

_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION, _GEO_KEYS, _GDAL_METADATA, _RPC = 33550, 33922, 34264, 34735, 42112, 50844
_IMAGEJ_SIZES, _IMAGEJ_DATA = 50838, 50839
NO_DATA = 42113
_GEO_TAGS = _PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION, _GEO_KEYS, 34736, 34737, _RPC
TAGS = *_GEO_TAGS, _GDAL_METADATA, NO_DATA, _IMAGEJ_SIZES, _IMAGEJ_DATA
_PIXEL_IS_POINT = 1025, 0, 1, 2


def _text(text: str) -> Entry:
    return Entry(ifd.ASCII, text.encode(errors="surrogateescape") + b"\0")


def _ome(description: str, factors: tuple[float, float]) -> str:
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, huge_tree=True, recover=True)
    root = etree.fromstring(description.encode(errors="surrogateescape"), parser)
    for pixels in root.iterfind(".//{*}Pixels"):
        for axis, factor in zip("XY", factors, strict=True):
            pixels.set(f"Size{axis}", str(max(1, int(int(pixels.get(f"Size{axis}", 0)) * factor + 0.5))))
            if pitch := pixels.get(f"PhysicalSize{axis}"):
                pixels.set(f"PhysicalSize{axis}", repr(float(pitch) / factor))
        # As they are written here.
        is_rgb = pixels.find("{*}Channel[@SamplesPerPixel='3']") is not None
        layout = {"BigEndian": "false", "Interleaved": str(is_rgb).lower()}
        pixels.attrib.update({key: value for key, value in layout.items() if key in pixels.attrib})
    # Regions are in the old pixels, and the file's references to itself are by its old name.
    own = [element for element in root.iterfind(".//{*}UUID") if element.text == root.get("UUID")]
    for element in [*root.iterfind(".//{*}ROI"), *root.iterfind(".//{*}ROIRef"), *own]:
        element.getparent().remove(element)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True).decode()


def _imagej(description: str, factors: tuple[float, float]) -> str:
    def moved(origin: re.Match[str]) -> str:
        return f"{origin[1]}origin={float(origin[2]) * factors[origin[1] == 'y']}"

    return re.sub(r"(?m)^([xy])origin=([-\d.Ee]+)$", moved, re.sub(r"(?m)^overlays=.*\n?", "", description))


def _without_regions(sizes: Entry, content: Entry) -> tuple[Entry, Entry]:
    """ImageJ's block in our byte order: its labels, ranges and lookup tables, but no outlines in the old pixels."""
    header, *parts = np.split(np.frombuffer(content.data, np.uint8), np.cumsum(sizes.numbers, dtype=int)[:-1])
    order = ">" if header[:4].tobytes() == b"IJIJ" else "<"
    kept_header, kept = [int.from_bytes(b"IJIJ")], []
    for kind, count in header[4:].view(f"{order}u4").reshape(-1, 2).tolist():
        own, parts = parts[:count], parts[count:]
        if dtype := {b"info": "u2", b"labl": "u2", b"prop": "u2", b"rang": "f8", b"luts": "u1"}.get(kind.to_bytes(4)):
            kept_header += [kind, count]
            kept += [part.view(order + dtype).astype(f"<{dtype}").tobytes() for part in own]
    blocks = [Entry.of(ifd.LONG, *kept_header).data, *kept]
    return Entry.of(ifd.LONG, *map(len, blocks)), Entry(ifd.BYTE, b"".join(blocks))


@dataclass(frozen=True)
class Measurements:
    """Only a TIFF has a place for these."""

    tags: Directory = field(default_factory=dict)
    # "imagej", "ome" or "shaped", if the description is a program's and not a caption.
    dialect: str = ""
    # For "shaped": the axes of the array that come before a page's own.
    leading_shape: tuple[int, ...] = ()

    @property
    def is_placed(self) -> bool:
        return not self.tags.keys().isdisjoint(_GEO_TAGS)

    @property
    def no_data(self) -> float | None:
        text = ifd.data(self.tags, NO_DATA).strip(b"\0 ").replace(b",", b".")
        return float(text) if re.fullmatch(rb"(?i)[-+]?([\d.]+(e[-+]?\d+)?|nan|inf)", text) else None

    @property
    def names(self) -> list[str]:
        """What another format would lose."""
        found = {
            "the georeferencing": self.is_placed,
            "the no-data tag": NO_DATA in self.tags,
            "the axes and calibration": self.dialect in ("imagej", "ome"),
        }
        return [name for name, present in found.items() if present]

    def _numbers(self, tag: int) -> np.ndarray:
        entry = self.tags.get(tag)
        return np.array(entry.numbers if isinstance(entry, Entry) else [], float)

    def _placed(self, factors: tuple[float, float]) -> dict[int, np.ndarray]:
        scale, keys = np.array(factors), self._numbers(_GEO_KEYS).reshape(-1, 4)
        # Where raster space counts from a pixel's centre and not its corner, that centre moves.
        centres = (scale - 1) / 2
        shift = centres if (keys == _PIXEL_IS_POINT).all(axis=1).any() else np.zeros(2)
        pitch, tiepoints, matrix, rpc = map(self._numbers, (_PIXEL_SCALE, _TIEPOINTS, _TRANSFORMATION, _RPC))
        if pitch.size:
            pitch[:2] /= scale
        tiepoints = tiepoints.reshape(-1, 6)
        tiepoints[:, :2] = tiepoints[:, :2] * scale + shift
        if matrix.size:
            to_old = np.diag([*1 / scale, 1, 1])
            to_old[:2, 3] = -shift / scale
            matrix = matrix.reshape(4, 4) @ to_old
        if rpc.size:
            rpc[[3, 2]], rpc[[8, 7]] = rpc[[3, 2]] * scale + centres, rpc[[8, 7]] * scale
        return {_PIXEL_SCALE: pitch, _TIEPOINTS: tiepoints, _TRANSFORMATION: matrix, _RPC: rpc}

    def enlarged(self, size: tuple[int, int], factors: tuple[float, float], channels: int) -> Measurements:
        tags, description = (
            dict(self.tags),
            ifd.data(self.tags, Base.ImageDescription).rstrip(b"\0").decode(errors="surrogateescape"),
        )
        tags |= {
            tag: Entry.of(ifd.DOUBLE, *values.ravel()) for tag, values in self._placed(factors).items() if values.size
        }
        if statistics := ifd.data(tags, _GDAL_METADATA):
            tags[_GDAL_METADATA] = Entry(ifd.ASCII, re.sub(rb'<Item name="STATISTICS_[^<]*</Item>', b"", statistics))
        if self.dialect == "imagej":
            for tag, factor in zip((Base.XResolution, Base.YResolution), factors, strict=True):
                tags[tag] = Entry.of(ifd.RATIONAL, ifd.number(tags, tag, 1) * factor)
        sizes, content = tags.pop(_IMAGEJ_SIZES, None), tags.pop(_IMAGEJ_DATA, None)
        if isinstance(sizes, Entry) and isinstance(content, Entry):
            tags[_IMAGEJ_SIZES], tags[_IMAGEJ_DATA] = _without_regions(sizes, content)
        if description and self.dialect == "shaped":
            stated: dict[str, Any] = json.loads(description)
            stated["shape"] = [*self.leading_shape, *size[::-1], *([channels] if channels > 1 else [])]
            stated.pop("truncated", None)
            if len(stated.get("axes", "")) != len(stated["shape"]) or "SYX" in stated["axes"]:
                stated.pop("axes", None)
            tags[Base.ImageDescription] = _text(json.dumps(stated))
        elif description.startswith("ImageJ=") or description.rstrip().endswith("OME>"):
            tags[Base.ImageDescription] = _text(
                _ome(description, factors) if self.dialect == "ome" else _imagej(description, factors)
            )
        return Measurements(tags, self.dialect)
