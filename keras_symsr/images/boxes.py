"""The nested boxes that AVIF and JPEG 2000 files are made of."""

import struct
from collections.abc import Iterator

# Those that hold other boxes, and how many bytes come before the first.
_CONTAINERS = {b"meta": 4, b"iprp": 0, b"ipco": 0, b"jp2h": 0, b"res ": 0}


def boxes(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The name and content of each box that holds no others."""
    start = 0
    while start + 8 <= len(content):
        size, name = struct.unpack_from(">I4s", content, start)
        head, size = (16, int.from_bytes(content[start + 8 : start + 16])) if size == 1 else (8, size)
        end = start + size if size >= head else len(content)
        if name in _CONTAINERS:
            yield from boxes(content[start + head + _CONTAINERS[name] : end])
        else:
            yield name, content[start + head : end]
        start = end


def box(name: bytes, *parts: bytes) -> bytes:
    return struct.pack(">I4s", 8 + sum(map(len, parts)), name) + b"".join(parts)
