import io
import struct
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps

from keras_symsr import InputError, upscale, upscale_file
from keras_symsr.images.read import read_picture, read_pixels
from keras_symsr.imaging import raster
from keras_symsr.imaging.metrics import psnr
from tests.helpers import QUICK, noise, sample


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("ending", [".tga", ".jp2", ".j2k"])
def test_lossless_formats_hold_exactly_what_upscale_gives(tmp_path, photo, enlarge, ending, mode):
    image = photo.convert(mode)
    if "A" in mode:
        image.putalpha(photo.getchannel("B"))
    image.save(tmp_path / f"in{ending}")
    np.testing.assert_array_equal(Image.open(enlarge(tmp_path / f"in{ending}")), upscale(image, QUICK))


def test_jpeg_2000_keeps_depth_profile_and_printed_size(tmp_path, photo, enlarge):
    twelve_bits = (noise(9, 12, 3) * 4095).astype(np.uint16)
    (tmp_path / "deep.jp2").write_bytes(imagecodecs.jpeg2k_encode(twelve_bits, 0, bitspersample=12))
    result = imagecodecs.jpeg2k_decode(enlarge(tmp_path / "deep.jp2").read_bytes())
    np.testing.assert_allclose(result / 65535, upscale(twelve_bits / 4095, QUICK).clip(0, 1), atol=1e-4)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo.save(tmp_path / "in.tif", dpi=(300, 150), icc_profile=profile)
    result = enlarge(tmp_path / "in.tif", ".jp2")
    assert Image.open(result).info["dpi"] == pytest.approx((600, 300), rel=1e-4)
    assert read_picture(result).pages[0].metadata.icc == profile


def test_a_texture_is_read_and_becomes_png(tmp_path, photo):
    photo.convert("RGBA").save(tmp_path / "in.dds")
    result = upscale_file(tmp_path / "in.dds", model=QUICK)
    assert result == tmp_path / "in_x2.png"
    np.testing.assert_array_equal(Image.open(result), upscale(photo.convert("RGBA"), QUICK))
    content = bytearray((tmp_path / "in.dds").read_bytes())
    content[112:116] = struct.pack("<I", 0xFE00)
    (tmp_path / "cube.dds").write_bytes(content)
    with pytest.raises(InputError, match="cube maps"):
        upscale_file(tmp_path / "cube.dds", model=QUICK)


@pytest.mark.parametrize("orientation", [1, 2, 6])
@pytest.mark.parametrize("ending", [".avif", ".heic"])
def test_phone_formats_come_back_upright_without_the_place(tmp_path, enlarge, ending, orientation):
    pillow_heif.register_heif_opener()
    photo, exif = Image.fromarray(sample()[:81, 40:165]), Image.Exif()
    exif.update({274: orientation, 271: "A phone", 34853: {18: "A place"}})
    photo.save(tmp_path / f"in{ending}", exif=exif.tobytes(), quality=90)
    result = enlarge(tmp_path / f"in{ending}")
    shown = [ImageOps.exif_transpose(Image.open(path)) for path in (tmp_path / f"in{ending}", result)]
    assert shown[1].size == ((162, 250) if orientation == 6 else (250, 162))
    assert psnr(np.asarray(upscale(shown[0], QUICK)).astype(float), np.asarray(shown[1])) > 35
    assert (b"A phone" in result.read_bytes(), b"A place" in result.read_bytes()) == (True, False)


def test_jpeg_2000_keeps_its_profile_and_does_not_apply_it(tmp_path, enlarge):
    colour, profile = (200, 90, 40), imagecodecs.cms_profile("adobergb")
    pixels = np.full((16, 16, 3), colour, np.uint8)
    (tmp_path / "in.jp2").write_bytes(imagecodecs.jpeg2k_encode(pixels, 0, iccprofile=profile))
    with Image.open(enlarge(tmp_path / "in.jp2", ".png")) as result:
        assert (result.getpixel((9, 9)), result.info["icc_profile"]) == (colour, profile)


@pytest.mark.parametrize("ending", [".avif", ".heic"])
def test_ten_bits_and_their_hdr_tag_are_kept(tmp_path, enlarge, ending):
    ramp, source = (
        np.broadcast_to(np.linspace(400, 464, 64)[:, None], (32, 64, 3)).astype(np.uint16),
        tmp_path / f"in{ending}",
    )
    if ending == ".avif":
        source.write_bytes(imagecodecs.avif_encode(ramp, 100, bitspersample=10, primaries=9, transfer=16))
    else:
        codes = {"color_primaries": 9, "transfer_characteristics": 16}
        pillow_heif.encode("RGB;16", (64, 32), (ramp << 6).tobytes(), source, quality=-1, **codes)
    result = enlarge(source, quality=98)
    assert read_picture(result).pages[0].metadata.colour_chunks == {b"cICP": bytes([9, 16, 0, 1])}
    np.testing.assert_allclose(read_pixels(result)[20, :, 1] / 64, np.linspace(400, 464, 128), atol=2)
    assert len(np.unique(read_pixels(result))) > 40


def test_a_missing_extra_gives_the_command_that_installs_it(tmp_path, photo, enlarge, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.delitem(sys.modules, "keras_symsr.images.heic", raising=False)
    (tmp_path / "in.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    with pytest.raises(InputError, match=r'pip install "\.\[heic\]"'):
        enlarge(tmp_path / "in.heic")


def test_a_sixteen_bit_animation_keeps_its_depth_and_timing(tmp_path, enlarge):
    frames = (noise(2, 9, 12) * 60000).astype(np.uint16)
    frames[1, :4] = frames[0, :4]
    (tmp_path / "in.png").write_bytes(imagecodecs.apng_encode(frames, delay=70, photometric="gray"))
    result = enlarge(tmp_path / "in.png")
    np.testing.assert_array_equal(
        imagecodecs.apng_decode(result.read_bytes()), [upscale(frame, QUICK) for frame in frames]
    )
    assert Image.open(result).info["duration"] == 70


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_joined_from_strips_equals_one_encoded_whole(tmp_path, enlarge, monkeypatch, mode):
    monkeypatch.setattr(raster, "STRIP_PIXELS", 9000)
    image, whole = Image.fromarray(sample()[:235, :53]).convert(mode), io.BytesIO()
    image.save(tmp_path / "in.tif")
    upscale(image, QUICK).save(whole, "JPEG", quality=80, subsampling=0)
    np.testing.assert_array_equal(Image.open(enlarge(tmp_path / "in.tif", ".jpg", quality=80)), Image.open(whole))


def test_a_huge_gif_is_refused_by_its_header(tmp_path, photo, enlarge, monkeypatch):
    photo.save(tmp_path / "in.gif")
    content = bytearray((tmp_path / "in.gif").read_bytes())
    content[6:10] = struct.pack("<HH", 35000, 35000)
    (tmp_path / "in.gif").write_bytes(content)
    monkeypatch.setattr("PIL.GifImagePlugin.GifImageFile", lambda _: pytest.fail("the decoder was started"))
    with pytest.raises(InputError, match="35000x35000 is past the limit"):
        enlarge(tmp_path / "in.gif")
