from concurrent.futures import ThreadPoolExecutor
from functools import cache

import keras
import numpy as np
import pytest
from PIL import Image

import keras_symsr
from keras_symsr import InputError, models, upscale
from keras_symsr.imaging import raster
from keras_symsr.imaging.metrics import psnr
from keras_symsr.imaging.resize import bicubic
from keras_symsr.inference import choice, keras_engine
from keras_symsr.inference.keras_engine import KerasEngine
from keras_symsr.inference.request import Request
from keras_symsr.inference.stages import Enlargement, Layout
from tests.helpers import QUICK, foreign_network, levels_apart, lively, noise, sample

loaded = cache(keras_symsr.load)


def test_the_gpu_path_tiles_without_seams(monkeypatch):
    monkeypatch.setattr(keras_engine, "TILE_SIDE", 11)
    model, image = loaded(QUICK), noise(30, 41, 3)
    tiled = KerasEngine(model, model.contract, QUICK).enlarge(image)
    np.testing.assert_allclose(tiled, upscale(image, QUICK), atol=1e-4)


@pytest.mark.parametrize("scale", [2.5, 6])
def test_the_gpu_option_runs_the_same_presets_through_keras(scale, monkeypatch, request):
    monkeypatch.setattr("keras.distribution.list_devices", lambda: ["gpu:0"])
    request.addfinalizer(choice._for_file.cache_clear)
    plain, on_gpu = (Request("symsr_tiny", scale, gpu=gpu).plan(12, 10)[0] for gpu in (False, True))
    assert [(type(engine), engine.identity) for engine in on_gpu] == [(KerasEngine, e.identity) for e in plain]
    image = sample()[30:40, 90:102]
    assert levels_apart(upscale(image, "symsr_tiny", scale, gpu=True), upscale(image, "symsr_tiny", scale)) <= 1


@pytest.mark.parametrize("scale", [2, 1.5, 5, 0.4])
def test_strips_equal_the_whole(scale, monkeypatch):
    image = np.dstack([sample()[:61, 70:120], np.where(noise(61, 50) > 0.5, 255, 0).astype(np.uint8)])
    whole = upscale(image, "symsr_tiny", scale)
    monkeypatch.setattr(raster, "STRIP_PIXELS", 7 * whole.shape[1])
    streamed = Enlargement(lambda: raster.Raster.of(image), Layout(3, True, True), Request("symsr_tiny", scale)).open()
    assert levels_apart(np.concatenate(list(streamed.strips())), whole) <= 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16", ">u2", "float16", "float32", "float64"])
@pytest.mark.parametrize("channels", [None, 1, 2, 3, 4])
def test_arrays_keep_their_kind_and_look(dtype, channels):
    white = 1 if "float" in dtype else np.iinfo(dtype).max
    unit = np.dstack([sample()[30:50, 90:120] / 255, np.ones((20, 30))])
    unit = unit[..., 0] if channels is None else unit[..., [0, 3]] if channels == 2 else unit[..., :channels]
    result = upscale(np.asarray(unit * white + 0.5 * (white > 1), dtype), QUICK)
    assert (result.dtype, result.shape) == (np.dtype(dtype), (40, 60, *unit.shape[2:]))
    np.testing.assert_allclose(result / white, upscale(unit, QUICK).clip(*(0, 1) if white > 1 else (-9, 9)), atol=0.004)


@pytest.mark.parametrize(
    "mode", ["L", "LA", "RGB", "RGBA", "CMYK", "LAB", "YCbCr", "HSV", "I", "F", "I;16", "I;16B", "P", "1"]
)
def test_pillow_images_keep_their_mode(mode):
    image = Image.fromarray(sample()[30:60, 90:130])
    image = image.convert("L").convert(mode) if ";" in mode else image.convert(mode)
    image.info["dpi"] = 100, 50
    result = upscale(image, QUICK)
    assert (result.mode, result.size, result.info["dpi"]) == (
        {"P": "RGB", "1": "L"}.get(mode, mode),
        (80, 60),
        (200, 100),
    )
    before, after = (
        np.asarray(each.convert("I" if ";" in mode else "RGB")).astype(np.float32) for each in (image, result)
    )
    assert psnr(bicubic(after, 30, 40), before) > (12 if mode == "1" else 29)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_flat_paper_stays_exactly_flat(dtype):
    paper = np.full((20, 30, 3), np.iinfo(dtype).max - 20, dtype)
    assert np.ptp(upscale(paper)) == 0


def test_hidden_colour_never_bleeds_and_alpha_is_as_sharp_as_colour(rng):
    y, x = np.mgrid[:50, :60]
    alpha = (255 * np.clip(15 - np.hypot(y - 25, x - 28), 0, 1)).astype(np.uint8)
    colours = [np.where(alpha[..., None], (200, 30, 90), rng.integers(256, size=(50, 60, 3))) for _ in range(2)]
    first, second = (upscale(np.dstack([colour, alpha]).astype(np.uint8), QUICK) for colour in colours)
    assert np.array_equal(first, second)
    assert levels_apart(first[first[..., 3] > 0][:, :3], (200, 30, 90)) <= 1
    edge = (first[..., 3] > 0) & (first[..., 3] < 255)
    assert np.array_equal(first[edge, 3], upscale(alpha, QUICK)[edge])
    assert (first[:14, :, 3].max(), first[36:64, 42:70, 3].min()) == (0, 255)


@pytest.mark.parametrize(
    ("options", "shape", "passes"),
    [
        ({}, (20, 32), [2]),
        ({"scale": 1.5}, (15, 24), [2]),
        ({"scale": 8}, (80, 128), [2, 4]),
        ({"scale": 5}, (50, 80), [2, 3]),
        ({"width": 16, "model": "symsr_tiny"}, (10, 16), []),
        ({"width": 40}, (25, 40), [3]),
        ({"width": 400, "height": 40}, (40, 64), [4]),
        ({"model": "symsr_tiny_x3"}, (30, 48), [3]),
        ({"model": "symsr_tiny_x3", "scale": 4}, (40, 64), [3, 3]),
    ],
)
def test_sizes_come_from_the_nearest_models(options, shape, passes):
    image = sample()[30:40, 90:106]
    result = upscale(image, **options)
    assert result.shape == (*shape, 3)
    assert [engine.contract.scale for engine in Request(**options).plan(16, 10)[0]] == passes
    assert psnr(bicubic(result, 10, 16), image) > 30


def test_a_keras_model_is_used_with_its_current_weights():
    model, image = lively(models.symsr(2, "8", 1)), noise(9, 12, 3)
    first = upscale(image, model)
    model.set_weights([2 * weight for weight in model.get_weights()])
    np.testing.assert_allclose(upscale(image, model), model(image[None])[0], atol=1e-4)
    assert levels_apart(first, upscale(image, model)) > 0.01


def test_a_users_own_network_and_its_file(tmp_path):
    model, image = keras_symsr.DihedralEnsemble(foreign_network()), noise(9, 13, 3)
    model.save(tmp_path / "own.keras")
    for given_as in (model, tmp_path / "own.keras"):
        np.testing.assert_allclose(upscale(image, given_as), model(image[None])[0], atol=1e-5)


def test_a_model_that_is_no_upscaler_is_refused():
    with pytest.raises(InputError, match="whole factor"):
        upscale(noise(9, 9, 3), keras.Sequential([keras.Input((None, None, 3)), keras.layers.Conv2D(3, 3)]))


def test_threads_can_share_a_model():
    images = [noise(20 + n, 90 - n, 3, seed=n) for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda image: upscale(image, QUICK), images))
    assert all(np.array_equal(result, upscale(image, QUICK)) for image, result in zip(images, results, strict=True))


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros((3, 20, 20)), {}, r"\(3, 20, 20\)"),
        (np.zeros((1, 9, 9, 3)), {}, "shape"),
        (np.zeros((0, 9)), {}, "empty"),
        (np.zeros((9, 9), int), {}, "int64"),
        ("photo.png", {}, "upscale_file"),
        (np.broadcast_to(np.uint8(0), (30000, 30000)), {}, "limit"),
        (np.zeros((9, 9)), {"scale": -1}, "scale"),
        (np.zeros((9, 9)), {"width": 10**6}, "limit"),
        (np.zeros((9, 9)), {"scale": 2, "width": 9}, "either"),
        (np.zeros((9, 9)), {"model": "symsr_tiny", "scale": 1}, "would do nothing"),
        (np.zeros((9, 9)), {"model": QUICK, "denoise": 5}, "no strength"),
        (np.zeros((9, 9)), {"denoise": -1}, "from 0 to 50"),
        (np.zeros((9, 9)), {"model": 3}, "received 3"),
    ],
)
def test_bad_input_names_its_cause(image, options, cause):
    with pytest.raises(InputError, match=cause):
        upscale(image, **options)


@pytest.mark.parametrize("options", [{}, {"model": "symsr_tiny", "scale": 1.25}, {"model": "symsr_tiny", "scale": 6}])
@pytest.mark.parametrize("channels", [3, 4])
def test_a_wrapped_texture_equals_the_middle_of_its_repetition(options, channels):
    texture = np.dstack([sample()[30:78, 90:142], sample()[130:178, 90:142, 0] // 128 * 255])[..., :channels]
    wrapped = upscale(texture, wrap=True, **options)
    height, width, _ = wrapped.shape
    assert levels_apart(wrapped, upscale(np.tile(texture, (3, 3, 1)), **options)[height:-height, width:-width]) <= 1


def test_alpha_as_data_keeps_the_colour_under_it():
    colours, gloss = sample()[30:50, 90:120], np.tile(np.uint8([0, 200]).repeat(15), (20, 1))
    result = upscale(np.dstack([colours, gloss]), QUICK, alpha="data")
    np.testing.assert_array_equal(result, np.dstack([upscale(colours, QUICK), upscale(gloss, QUICK)]))
