"""JPEG and MPO: markers through Pillow, pixels through libvips, which streams."""

from functools import partial
from pathlib import Path

from PIL import JpegImagePlugin, MpoImagePlugin

from keras_symsr.images import exif, vips
from keras_symsr.images.formats import JPEG
from keras_symsr.images.picture import PILLOW_MODES, Metadata, Page, Picture
from keras_symsr.images.read_frames import samples
from keras_symsr.imaging.raster import Raster, check_size

_COLOURS = {mode: colour for colour, mode in PILLOW_MODES.items()}


def _metadata(image: JpegImagePlugin.JpegImageFile) -> Metadata:
    info = image.info
    # Pillow's own "dpi" is 72 when the file has EXIF and states none.
    stated_in_jfif = info.get("jfif_unit") in (1, 2) and all(info["jfif_density"])
    return Metadata(
        dpi=info["dpi"] if stated_in_jfif else exif.stated_dpi(exif.parse(info.get("exif"))),
        icc=info.get("icc_profile"),
        exif=info.get("exif"),
        xmp=info.get("xmp"),
        text={"Comment": info["comment"].decode("latin-1")} if "comment" in info else {},
    )


def _further_views(image: JpegImagePlugin.JpegImageFile, path: Path) -> list[Page]:
    """An MPO's other pictures. The previews, depth maps and gain maps that cameras append to a JPEG are not pages."""
    if not isinstance(image, MpoImagePlugin.MpoImageFile):
        return []
    assert image.mpinfo is not None
    pages = []
    for number, entry in list(enumerate(image.mpinfo[0xB002]))[1:]:
        kind = entry["Attribute"]["MPType"]
        if kind.startswith("Multi-Frame") or (path.suffix.lower() == ".mpo" and "Thumbnail" not in kind):
            image.seek(number)
            check_size(*image.size)
            pages.append(Page(partial(Raster.of, samples(image)), _COLOURS[image.mode], False, _metadata(image)))
    return pages


def read_jpeg(path: Path) -> Picture:
    with path.open("rb") as file:
        image = JpegImagePlugin.jpeg_factory(file)
        check_size(*image.size)
        first = Page(lambda: vips.streamed(vips.load(path, "jpegload")), _COLOURS[image.mode], False, _metadata(image))
        return Picture([first, *_further_views(image, path)], JPEG, lossy=True)
