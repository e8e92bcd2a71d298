"""DDS textures, through Pillow. They are only read, and without their smaller mipmaps."""

import struct
from pathlib import Path

from PIL import DdsImagePlugin

from keras_symsr.errors import InputError
from keras_symsr.images import pillow
from keras_symsr.images.picture import Picture

_CUBE_OR_VOLUME, _BC6H = 0x200200, (94, 95, 96)


def read(path: Path) -> Picture:
    content = path.read_bytes()
    (capabilities,) = struct.unpack_from("<I", content, 112)
    format, layers = struct.unpack_from("<I8xI", content, 128) if content[84:88] == b"DX10" else (0, 1)
    # Pillow would give the first face alone, and cut floats to bytes.
    if capabilities & _CUBE_OR_VOLUME or layers > 1 or format in _BC6H:
        raise InputError("DDS cube maps, volumes, arrays and BC6H are not supported")
    return pillow.read_frames(DdsImagePlugin.DdsImageFile, content)
