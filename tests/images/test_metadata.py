import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from keras_symsr import upscale
from keras_symsr.imaging.metrics import psnr
from tests.helpers import QUICK, levels_apart

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:exif="e" xmlns:ps="p" xmlns:dc="d" exif:GPSLatitude="51,3N"><ps:City>Ghent</ps:City>
<dc:title>A title</dc:title></rdf:Description></rdf:RDF></x:xmpmeta>"""
ENDINGS = [".jpg", ".png", ".webp", ".tif"]


def save_tagged(image, path):
    exif = Image.Exif()
    exif.update({Base.Make: "A maker", IFD.Exif: {Base.LensModel: "A lens"}, IFD.GPSInfo: {GPS.GPSMapDatum: "A place"}})
    if path.suffix == ".tif":
        exif[Base.XMLPacket] = XMP
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", XMP.decode())
    chunks.add_text("exif:GPSMapDatum", "A place")
    image.save(path, exif=exif.tobytes(), xmp=XMP, icc_profile=PROFILE, pnginfo=chunks)
    return path


@pytest.mark.parametrize("source", ENDINGS)
@pytest.mark.parametrize("target", ENDINGS)
def test_profile_exif_and_xmp_are_kept_but_not_the_location(tmp_path, photo, enlarge, source, target):
    path = enlarge(save_tagged(photo, tmp_path / f"in{source}"), target)
    result = Image.open(path)
    assert result.info["icc_profile"] == PROFILE
    assert (result.getexif()[Base.Make], result.getexif().get_ifd(IFD.Exif)[Base.LensModel]) == ("A maker", "A lens")
    assert b"A title" in result.info["xmp"]
    assert not any(secret in path.read_bytes() for secret in (b"A place", b"Ghent", b"51,3N"))


@pytest.mark.parametrize("ending", ENDINGS)
def test_everything_or_nothing_on_request(tmp_path, photo, enlarge, ending):
    source = save_tagged(photo, tmp_path / f"in{ending}")
    everything = Image.open(enlarge(source, metadata="all"))
    assert everything.getexif().get_ifd(IFD.GPSInfo)[GPS.GPSMapDatum] == "A place"
    assert b"Ghent" in everything.info["xmp"]
    nothing = enlarge(source, metadata="none")
    assert not any(text in nothing.read_bytes() for text in (b"A maker", b"A title", b"A place"))
    assert not Image.open(nothing).info.get("icc_profile")


def test_the_thumbnail_is_dropped_unless_asked_for(tmp_path, photo, enlarge):
    thumbnail = io.BytesIO()
    photo.resize((8, 8)).save(thumbnail, "JPEG")
    second = ImageFileDirectory_v2()
    second.update({Base.JpegIFOffset: 56, Base.JpegIFByteCount: thumbnail.tell()})
    first = struct.pack("<4sIHHHI4sI", b"II*\0", 8, 1, Base.Make, 2, 4, b"abc", 26)
    photo.save(tmp_path / "in.jpg", exif=b"Exif\0\0" + first + second.tobytes(26) + thumbnail.getvalue())
    assert thumbnail.getvalue() not in enlarge(tmp_path / "in.jpg").read_bytes()
    assert Image.open(enlarge(tmp_path / "in.jpg", metadata="all")).getexif().get_ifd(IFD.IFD1)[514] == thumbnail.tell()


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_displays_as_the_input_does(tmp_path, photo, enlarge, ending, orientation):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    photo.save(tmp_path / f"in{ending}", exif=exif, lossless=True, quality=98)
    shown = [
        ImageOps.exif_transpose(Image.open(path))
        for path in (tmp_path / f"in{ending}", enlarge(tmp_path / f"in{ending}"))
    ]
    assert psnr(np.asarray(upscale(shown[0], QUICK)).astype(float), np.asarray(shown[1])) > 38


@pytest.mark.parametrize("ending", [".jpg", ".png", ".tif", ".bmp"])
def test_dpi_is_multiplied_on_each_axis(tmp_path, photo, enlarge, ending):
    photo.save(tmp_path / f"in{ending}", dpi=(200, 100))
    assert Image.open(enlarge(tmp_path / f"in{ending}", scale=1.5)).info["dpi"] == pytest.approx((300, 150), abs=0.1)


def test_dpi_turns_with_the_picture(tmp_path, photo, enlarge):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    photo.save(tmp_path / "in.jpg", dpi=(200, 100), exif=exif)
    assert Image.open(enlarge(tmp_path / "in.jpg")).info["dpi"] == (200, 400)


def test_dpi_is_not_invented(tmp_path, photo, enlarge):
    source = save_tagged(photo, tmp_path / "in.jpg")
    assert "dpi" not in Image.open(enlarge(source, ".png")).info
    assert enlarge(source, ".bmp").read_bytes()[38:46] == bytes(8)
    jpeg = Image.open(enlarge(source))
    assert (jpeg.info["jfif_unit"], jpeg.getexif().get(Base.XResolution)) == (0, None)
    with tifffile.TiffFile(enlarge(source, ".tif")) as tiff:
        assert tiff.pages.first.resolutionunit == tifffile.RESUNIT.NONE


def test_gamma_is_kept_or_applied(tmp_path, enlarge):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100000).to_bytes(4))
    Image.new("L", (8, 8), 64).save(tmp_path / "in.png", pnginfo=chunks)
    assert Image.open(enlarge(tmp_path / "in.png")).info["gamma"] == 1
    assert levels_apart(Image.open(enlarge(tmp_path / "in.png", ".tif")), 255 * (64 / 255) ** (1 / 2.2)) < 1


def test_broken_exif_does_not_stop_the_picture(tmp_path, photo, enlarge):
    photo.save(tmp_path / "in.jpg", exif=b"Exif\0\0nonsense", xmp=b"<unclosed GPSLatitude")
    result = enlarge(tmp_path / "in.jpg")
    assert Image.open(result).size == (80, 60)
    assert b"GPS" not in result.read_bytes()
