"""HEIC, through pillow-heif."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_symsr.errors import needing_extra
from keras_symsr.images import colour_tags, convert, pillow
from keras_symsr.images.picture import PILLOW_MODES, Picture
from keras_symsr.imaging.raster import check_size

with needing_extra("heic", "HEIC"):
    import pillow_heif


def read(path: Path) -> Picture:
    content = path.read_bytes()
    file = pillow_heif.open_heif(io.BytesIO(content), convert_hdr_to_8bit=False)
    check_size(*file.size)
    info, metadata = file.info, pillow.metadata_of(file.info)
    if (codes := info.get("nclx_profile")) and not metadata.icc:
        chunks = colour_tags.cicp(codes["color_primaries"], codes["transfer_characteristics"])
        metadata = replace(metadata, colour_chunks=chunks)
    pixels = np.array(np.atleast_3d(np.asarray(file))[:, : file.size[0]])
    if file.premultiplied_alpha:
        pixels = convert.unpremultiplied(pixels, pixels.shape[2] - 1)
    others = {
        "the gain map": any("gainmap" in kind for kind in info.get("aux", {})),
        "the depth map or mattes": info.get("depth_images") or any("matte" in kind for kind in info.get("aux", {})),
        "the further pictures": len(file) > 1,
        "the motion clip": b"mpvd" in content,
    }
    # libheif has turned it by the container's rotation, which EXIF only repeats.
    page = pillow.page_of(pixels, replace(metadata, turned=(metadata.exif.orientation or 1) != 1), orientation=1)
    picture = Picture([page], left_out=tuple(name for name, present in others.items() if present))
    return pillow.as_lossy(picture, len(content))


def write(picture: Picture, path: Path) -> None:
    page = picture.pages[0]
    pixels, options = page.open().array(), pillow.metadata_options(page.metadata)
    mode = PILLOW_MODES[page.colour] + "A" * page.alpha + (";16" if pixels.dtype == np.uint16 else "")
    if codes := page.metadata.colour_chunks.get(b"cICP"):
        options |= {"color_primaries": codes[0], "transfer_characteristics": codes[1]}
    with path.open("wb") as file:
        pillow_heif.encode(
            mode,
            pixels.shape[1::-1],
            pixels.tobytes(),
            file,
            quality=picture.quality,
            enc_params={"preset": "fast"},
            **options,
        )
