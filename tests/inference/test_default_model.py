"""The default model on pictures as people have them, with no option given."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import keras_symsr
from keras_symsr import upscale
from keras_symsr.data.degradations import Degradation
from keras_symsr.data.documents import Scribe
from keras_symsr.data.drawn import scene
from keras_symsr.imaging import d4
from keras_symsr.imaging.metrics import psnr
from keras_symsr.imaging.raster import Raster
from keras_symsr.runtime.engine import bicubic_engine
from tests.helpers import levels_apart, sample

DAMAGE = {
    "clean": {},
    "box": {"reductions": "box"},
    "jpeg": {"jpeg": 1, "jpeg_quality": 50},
    "noise": {"noise": 1, "noise_sigma": 10},
    "both": {"noise": 1, "noise_sigma": 5, "jpeg": 1, "jpeg_quality": 75},
}


def gain(high, scale, damage, **options):
    low, high, _ = Degradation.create(damage).apply(high, scale, np.random.default_rng(0))
    return psnr(upscale(low, scale=scale, **options), high) - psnr(bicubic_engine(scale).enlarge(low), high)


@pytest.fixture
def grainy(rng):
    return np.rint(sample()[60:150, 70:190] + rng.normal(0, 8, (90, 120, 3))).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("kind", DAMAGE)
def test_it_beats_bicubic_on_a_photograph(kind, scale):
    assert gain(sample(), scale, DAMAGE[kind]) > 0.8


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_it_beats_bicubic_on_a_screenshot(scale):
    assert gain(Scribe(np.random.default_rng(99), scale).screen(96 * scale), scale, DAMAGE["box"]) > 2


def test_it_beats_bicubic_on_fine_cloth():
    cloths = (scene("cloth", 240, np.random.default_rng(seed), colour=True) for seed in range(900, 910))
    gains = [gain(cloth, 2, DAMAGE["box"]) for cloth in cloths]
    assert min(gains) > 0
    assert np.mean(gains) > 1.4


@pytest.mark.parametrize("scale", [2, 3, 4])
@pytest.mark.parametrize("family", ["symsr_photo", "symsr_photo_fast"])
def test_red_text_on_an_equally_bright_blue_is_sharpened(family, scale):
    image = Image.new("RGB", (120 * scale, 30 * scale), (0, 80, 255))
    ImageDraw.Draw(image).text((10, 10), "Red on blue, 2059", "red", font_size=13 * scale)
    assert gain(np.asarray(image), scale, DAMAGE["box"], model=family) > 1


@pytest.mark.parametrize("preset", [name for name in keras_symsr.list_models() if "photo" in name or "text" in name])
def test_a_dithered_picture_keeps_its_greys_when_written_as_one_bit_again(preset, tmp_path):
    Image.fromarray(sample()[:128, 64:192]).convert("1").save(tmp_path / "in.png")
    result = keras_symsr.upscale_file(tmp_path / "in.png", model=preset, bilevel=True)
    before, after = (
        Image.open(path).convert("L").resize((16, 16), Image.BOX) for path in (tmp_path / "in.png", result)
    )
    assert np.abs(np.asarray(before, float) - after).mean() < 16


def test_at_scale_1_it_cleans():
    assert gain(sample(), 1, DAMAGE["jpeg"]) > 1
    assert gain(sample(), 1, DAMAGE["noise"]) > 4


def test_the_measured_strength_is_the_same_turned_and_streamed(grainy, tmp_path, monkeypatch):
    whole = upscale(grainy)
    assert levels_apart(whole, upscale(grainy, denoise=0)) > 10
    for element in d4.ELEMENTS:
        assert levels_apart(upscale(element.apply(grainy)), element.apply(whole)) <= 1
    Image.fromarray(grainy).save(tmp_path / "in.tif")
    monkeypatch.setattr(Raster, "strip_rows", 14)
    assert levels_apart(Image.open(keras_symsr.upscale_file(tmp_path / "in.tif")), whole) == 0


def test_a_given_strength_is_the_one_that_load_takes(grainy):
    expected = keras_symsr.load("symsr_photo_fast_x2", denoise=7)(grainy[None] / np.float32(255))[0]
    assert levels_apart(upscale(grainy, "symsr_photo_fast", denoise=7), np.clip(255 * expected, 0, 255)) < 0.51


def test_floats_and_alpha_are_not_cleaned_unasked(grainy):
    floats, with_alpha = grainy / np.float32(255), np.dstack([grainy, np.maximum(grainy[..., 0], 1)])
    np.testing.assert_array_equal(upscale(floats), upscale(floats, denoise=0))
    assert levels_apart(upscale(floats), upscale(floats, denoise=8)) > 10 / 255
    np.testing.assert_array_equal(upscale(with_alpha)[..., 3], upscale(with_alpha, denoise=0)[..., 3])


def test_grey_stays_grey_and_flat_stays_flat(grainy):
    assert not np.ptp(upscale(grainy[..., :1].repeat(3, axis=2)), axis=2).any()
    assert (upscale(np.full((30, 30, 3), (200, 30, 90), np.uint8), denoise=20) == (200, 30, 90)).all()
