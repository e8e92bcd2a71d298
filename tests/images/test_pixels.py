import netpbmfile
import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageSequence

from keras_symsr import upscale
from keras_symsr.images.read import read_pixels
from keras_symsr.imaging import raster
from keras_symsr.imaging.metrics import psnr
from keras_symsr.imaging.resize import bicubic
from tests.helpers import QUICK, noise


def likeness(before, after):
    return psnr(bicubic(np.asarray(after), before.height, before.width), np.asarray(before))


@pytest.mark.parametrize(
    ("ending", "mode"),
    [(ending, mode) for ending in (".png", ".tif", ".bmp", ".pnm") for mode in ("L", "RGB")]
    + [(".png", "LA"), (".png", "RGBA"), (".tif", "RGBA"), (".tif", "CMYK"), (".tif", "LAB"), (".tif", "F")],
)
def test_lossless_files_hold_exactly_what_upscale_gives(tmp_path, photo, enlarge, ending, mode):
    image = photo.convert(mode)
    if mode in ("LA", "RGBA"):
        image.putalpha(photo.getchannel("B"))
    image.save(tmp_path / f"in{ending}")
    result = Image.open(enlarge(tmp_path / f"in{ending}"))
    assert result.mode == mode
    np.testing.assert_array_equal(result, upscale(image, QUICK))


@pytest.mark.parametrize("ending", [".bmp", ".webp"])
def test_alpha_survives_bmp_and_webp(tmp_path, photo, enlarge, ending):
    photo.putalpha(photo.getchannel("R").point(lambda value: value // 2 + 60))
    photo.save(tmp_path / "in.png")
    np.testing.assert_array_equal(Image.open(enlarge(tmp_path / "in.png", ending)), upscale(photo, QUICK))


@pytest.mark.parametrize("ending", [".png", ".tif", ".ppm"])
def test_sixteen_bit_colour_keeps_its_depth(tmp_path, enlarge, ending):
    deep, source = (noise(9, 12, 3) * 65535).astype(np.uint16), tmp_path / f"in{ending}"
    if ending == ".ppm":
        netpbmfile.imwrite(source, deep, maxval=65535)
    else:
        pyvips.Image.new_from_array(deep, interpretation="rgb16").write_to_file(source)
    result = (
        netpbmfile.imread(enlarge(source)) if ending == ".ppm" else pyvips.Image.new_from_file(enlarge(source)).numpy()
    )
    np.testing.assert_array_equal(result, upscale(deep, QUICK))


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64", "uint32"])
def test_scientific_samples_keep_their_type_and_range(tmp_path, enlarge, dtype):
    values = (noise(9, 12) * 3000 + (5000 if dtype == "uint32" else -1000)).astype(dtype)
    tifffile.imwrite(tmp_path / "in.tif", values)
    result = tifffile.imread(enlarge(tmp_path / "in.tif"))
    assert result.dtype == dtype
    np.testing.assert_allclose(result, upscale(values.astype(float), QUICK), atol=0.51)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_min_is_white_keeps_its_look(tmp_path, enlarge, dtype):
    grey = (noise(9, 12) * np.iinfo(dtype).max).astype(dtype)
    tifffile.imwrite(tmp_path / "in.tif", ~grey, photometric="miniswhite")
    np.testing.assert_array_equal(read_pixels(enlarge(tmp_path / "in.tif"))[..., 0], upscale(grey, QUICK))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_premultiplied_alpha_keeps_its_colour(tmp_path, enlarge, dtype):
    white = np.iinfo(dtype).max
    pixels = np.broadcast_to(np.array([0.4, 0.2, 0.1, 0.5]) * white, (6, 8, 4)).astype(dtype)
    tifffile.imwrite(tmp_path / "in.tif", pixels, photometric="rgb", extrasamples=["assocalpha"])
    np.testing.assert_allclose(
        tifffile.imread(enlarge(tmp_path / "in.tif"))[3, 3] / white, [0.8, 0.4, 0.2, 0.5], atol=0.01
    )


def test_sixteen_bit_lab_and_an_infrared_channel_are_kept(tmp_path, enlarge):
    lab = np.broadcast_to(np.array([40000, -5000, 9000]).astype(np.uint16), (6, 8, 3))
    tifffile.imwrite(tmp_path / "lab.tif", lab, photometric="cielab")
    np.testing.assert_allclose(tifffile.imread(enlarge(tmp_path / "lab.tif"))[3, 3], lab[0, 0], atol=2)
    film = (noise(6, 8, 4) * 255).astype(np.uint8)
    tifffile.imwrite(tmp_path / "film.tif", film, photometric="rgb", extrasamples=["unspecified"])
    expected = np.dstack([upscale(film[..., :3], QUICK), upscale(film[..., 3], QUICK)])
    np.testing.assert_array_equal(tifffile.imread(enlarge(tmp_path / "film.tif")), expected)


@pytest.mark.parametrize(
    ("mode", "ending", "becomes"), [("P", ".png", "RGB"), ("1", ".tif", "L"), ("1", ".pbm", "L"), ("P", ".bmp", "RGB")]
)
def test_palettes_and_single_bits_become_continuous_tone(tmp_path, photo, enlarge, mode, ending, becomes):
    image = photo.convert(mode)
    image.save(tmp_path / f"in{ending}")
    np.testing.assert_array_equal(Image.open(enlarge(tmp_path / f"in{ending}")), upscale(image.convert(becomes), QUICK))


def test_a_transparent_colour_becomes_alpha(tmp_path, photo, enlarge):
    photo.paste((0, 255, 0), (0, 0, 20, 30))
    photo.save(tmp_path / "in.png", transparency=(0, 255, 0))
    result = np.asarray(Image.open(enlarge(tmp_path / "in.png"))).astype(int)
    visible = result[result[..., 3] > 0]
    assert (result[:, :30, 3].max(), result[:, 50:, 3].min()) == (0, 255)
    assert (visible[:, 1] - visible[:, 0]).max() < 30


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_is_written_at_high_quality(tmp_path, photo, enlarge, mode):
    photo.convert(mode).save(tmp_path / "in.jpg")
    result = Image.open(enlarge(tmp_path / "in.jpg"))
    assert result.mode == mode
    assert psnr(np.asarray(result).astype(float), np.asarray(upscale(Image.open(tmp_path / "in.jpg"), QUICK))) > 42


def test_lab_keeps_its_colours_in_a_format_without_it(tmp_path, photo, enlarge):
    photo.convert("LAB").save(tmp_path / "in.tif")
    assert likeness(photo, Image.open(enlarge(tmp_path / "in.tif", ".png"))) > 31


def test_a_turned_lab_page_is_turned_once(tmp_path, photo, enlarge):
    photo.convert("LAB").save(tmp_path / "in.tif", tiffinfo={274: 6})
    assert likeness(photo.rotate(-90, expand=True), Image.open(enlarge(tmp_path / "in.tif", ".png"))) > 31


def test_every_page_of_a_tiff_whatever_its_size(tmp_path, photo, enlarge):
    pages = [photo, photo.convert("L").crop((0, 0, 9, 21)), photo.rotate(90, expand=True)]
    pages[0].save(tmp_path / "in.tif", save_all=True, append_images=pages[1:])
    with tifffile.TiffFile(enlarge(tmp_path / "in.tif")) as result:
        for page, written in zip(pages, result.pages, strict=True):
            np.testing.assert_array_equal(written.asarray(), upscale(page, QUICK))


@pytest.mark.parametrize("ending", [".gif", ".webp", ".png"])
def test_every_frame_of_an_animation_with_its_timing(tmp_path, photo, enlarge, ending):
    frames = [photo.rotate(angle) for angle in (0, 40, 180)]
    frames[0].save(
        tmp_path / f"in{ending}", save_all=True, append_images=frames[1:], duration=[40, 200, 90], loop=3, lossless=True
    )
    result = Image.open(enlarge(tmp_path / f"in{ending}"))
    assert result.info["loop"] == 3
    for frame, duration, written in zip(frames, [40, 200, 90], ImageSequence.Iterator(result), strict=True):
        assert likeness(frame, written.convert("RGB")) > 24
        assert written.info["duration"] == duration


def test_a_moving_shape_on_a_transparent_gif_leaves_no_trail(tmp_path, enlarge):
    frames = [Image.new("RGBA", (30, 10)) for _ in range(2)]
    for frame, left in zip(frames, (0, 20), strict=True):
        frame.paste("red", (left, 0, left + 10, 10))
    frames[0].save(tmp_path / "in.gif", save_all=True, append_images=frames[1:], disposal=2, duration=50)
    result = Image.open(enlarge(tmp_path / "in.gif"))
    result.seek(1)
    assert (result.convert("RGBA").getpixel((9, 9))[3], result.convert("RGBA").getpixel((50, 9))) == (
        0,
        (255, 0, 0, 255),
    )


@pytest.mark.parametrize("ending", [".png", ".tif", ".ppm"])
def test_an_image_too_large_to_hold_streams_without_seams(tmp_path, enlarge, monkeypatch, ending):
    monkeypatch.setattr(raster, "STRIP_PIXELS", 2000)
    pixels = (noise(300, 40, 3) * 255).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / f"in{ending}")
    np.testing.assert_array_equal(Image.open(enlarge(tmp_path / f"in{ending}")), upscale(pixels, QUICK))
    assert len(list(tmp_path.iterdir())) == 2
