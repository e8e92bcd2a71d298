"""The directories of tags that TIFF and EXIF are made of, with every value kept as its bytes.

Libraries decode values and encode them again, and so change text that is not ASCII, types and fractions.
"""

import struct
from collections.abc import Container, Sequence
from fractions import Fraction
from mmap import mmap
from typing import NamedTuple

import numpy as np
from PIL.ExifTags import IFD, Base

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, DOUBLE, LONG8 = 1, 2, 3, 4, 5, 7, 12, 16
_SIGNED_RATIONAL = 10
_DTYPES = dict(enumerate(["u1", "u1", "u2", "u4", "u4", "i1", "u1", "i2", "i4", "i4", "f4", "f8", "u4"], 1))
_DTYPES |= {16: "u8", 17: "i8", 18: "u8"}
_SUBDIRECTORIES: dict[int | None, tuple[int, ...]] = {None: (IFD.Exif, IFD.GPSInfo), IFD.Exif: (IFD.Interop,)}


def _value_size(type: int) -> int:
    return np.dtype(_DTYPES[type]).itemsize * (2 if type in (RATIONAL, _SIGNED_RATIONAL) else 1)


class Entry(NamedTuple):
    type: int
    # Little-endian.
    data: bytes
    # Where it was found. A maker's note points into itself by that.
    offset: int = 0

    @classmethod
    def of(cls, type: int, *numbers: float) -> Entry:
        values: Sequence[float] = numbers
        if type == RATIONAL:
            fractions = [Fraction(x).limit_denominator(max(1, int((2**32 - 1) / max(x, 1)) - 1)) for x in numbers]
            values = [min(n, 2**32 - 1) for fraction in fractions for n in fraction.as_integer_ratio()]
        return cls(type, np.array(values, f"<{_DTYPES[type]}").tobytes())

    @property
    def numbers(self) -> list[float]:
        values = np.frombuffer(self.data, f"<{_DTYPES[self.type]}").tolist()
        if self.type in (RATIONAL, _SIGNED_RATIONAL):
            return [above / below if below else 0 for above, below in zip(values[::2], values[1::2], strict=True)]
        return values


type Directory = dict[int, Entry | Directory]


def number(directory: Directory, tag: int, default: float = 0) -> float:
    entry = directory.get(tag)
    return entry.numbers[0] if isinstance(entry, Entry) and entry.data else default


def data(directory: Directory, tag: int) -> bytes:
    entry = directory.get(tag)
    return entry.data if isinstance(entry, Entry) else b""


def subdirectory(directory: Directory, tag: int) -> Directory:
    found = directory.get(tag)
    return found if isinstance(found, dict) else {}


class Reader:
    """Takes what can be read: broken tags are common, and no reason to refuse a picture."""

    def __init__(self, content: bytes | mmap) -> None:
        self._content, self._order = content, "<" if content[:2] == b"II" else ">"
        self._is_big = b"+" in content[2:4]
        self._word = "Q" if self._is_big else "I"

    def _unpack(self, format: str, offset: int) -> tuple[int, ...]:
        size = struct.calcsize(self._order + format)
        return struct.unpack(self._order + format, self._content[offset : offset + size].ljust(size, b"\0"))

    def _places(self, offset: int) -> range:
        """Those of the entries, and last that of the pointer to the next directory."""
        step, (count,) = 20 if self._is_big else 12, self._unpack("Q" if self._is_big else "H", offset)
        start = offset + (8 if self._is_big else 2)
        return range(start, min(start + count * step, len(self._content)) + 1, step)

    def following(self, offset: int | None = None) -> int:
        """The offset of the directory after that at `offset`, or of the first. Zero if there is none."""
        places = [8 if self._is_big else 4] if offset is None else self._places(offset)
        return self._unpack(self._word, places[-1])[0] if places else 0

    def _entry(self, tag: int, place: int) -> Entry | None:
        type, count, pointer = self._unpack(f"H{self._word}{self._word}", place + 2)
        if type not in _DTYPES:
            return None
        size, word = count * _value_size(type), struct.calcsize(self._word)
        offset = pointer if size > word else place + 4 + word
        if offset + size > len(self._content):
            return None
        raw = self._content[offset : offset + size]
        if tag == Base.UserComment and raw.startswith(b"UNICODE\0") and self._order == ">":
            raw = raw[:8] + np.frombuffer(raw[8 : size - size % 2], ">u2").astype("<u2").tobytes()
        # TIFF declares IPTC's bytes to be longs, which are not to be swapped.
        type = UNDEFINED if tag == Base.IPTCNAA else type
        values = np.frombuffer(raw, self._order + _DTYPES[type])
        return Entry(type, values.astype(f"<{_DTYPES[type]}").tobytes(), offset)

    def directory(self, offset: int, wanted: Container[int] | None = None, parent: int | None = None) -> Directory:
        found: Directory = {}
        for place in self._places(offset)[:-1] if offset else ():
            (tag,) = self._unpack("H", place)
            if (wanted is None or tag in wanted) and (entry := self._entry(tag, place)):
                if tag not in (IFD.Exif, IFD.GPSInfo, IFD.Interop):
                    found[tag] = entry
                elif tag in _SUBDIRECTORIES.get(parent, ()) and entry.data:
                    found[tag] = self.directory(max(0, int(entry.numbers[0])), parent=tag)
        return found


def header(first_offset: int, big: bool = False) -> bytes:
    return (
        struct.pack("<2sHHHQ", b"II", 43, 8, 0, first_offset) if big else struct.pack("<2sHI", b"II", 42, first_offset)
    )


def encoded(directory: Directory, start: int, big: bool = False, placed: Container[int] = ()) -> tuple[bytes, int]:
    """Its bytes for the even offset `start`, and the offset of its pointer to the next directory.

    Args:
        placed: Tags whose values the caller has written at their own offsets.
    """
    word, format = (8, "Q") if big else (4, "I")
    table, values = struct.pack("<Q" if big else "<H", len(directory)), b""
    end = start + len(table) + len(directory) * (4 + 2 * word)
    for tag, entry in sorted(directory.items()):
        offset = end + word + len(values)
        if isinstance(entry, dict):
            values += encoded(entry, offset, big, placed)[0]
            entry = Entry.of(LONG8 if big else LONG, offset)
        field = entry.data
        if len(field) > word:
            values += b"" if tag in placed else field + b"\0" * (len(field) % 2)
            field = struct.pack(f"<{format}", entry.offset if tag in placed else offset)
        table += struct.pack(f"<HH{format}{word}s", tag, entry.type, len(entry.data) // _value_size(entry.type), field)
    return table + bytes(word) + values, end
