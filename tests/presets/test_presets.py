import shutil

import keras
import numpy as np
import pytest

import keras_symsr
from keras_symsr import InputError
from keras_symsr.presets import records
from tests.helpers import QUICK, asymmetry, levels_apart, python, sample
from zoo.catalogue import NAMES, RECORDED

BUDGETS = {"symsr_tiny": 3000, "symsr_small": 13000, "symsr_medium": 32000, "symsr_base": 80000}


def test_the_whole_catalogue_ships():
    assert keras_symsr.list_models() == NAMES


@pytest.mark.parametrize("name", keras_symsr.list_models())
def test_recorded_output_symmetry_and_upscale(name):
    preset, model = records.presets()[name], keras_symsr.load(name)
    with np.load(RECORDED / f"{name}.npz") as recorded:
        np.testing.assert_allclose(model(recorded["image"]), recorded["output"], atol=2e-5)
        if model.contract.denoises:
            cleaning = keras_symsr.load(name, denoise=20)
            np.testing.assert_allclose(cleaning(recorded["image"]), recorded["cleaned"], atol=2e-5)
    picture = sample()[40:57, 90:113]
    batch = picture[None] / np.float32(255)
    assert levels_apart(keras_symsr.upscale(picture, name, denoise=0), np.clip(255 * model(batch)[0], 0, 255)) < 0.51
    assert (asymmetry(model, batch) < 1e-5) == preset.symmetric
    assert model.name == name
    assert preset.macs <= BUDGETS.get(preset.family, np.inf)


def test_grey_and_colour_models_agree_on_a_grey_picture():
    grey = sample()[None, :20, 80:110, :1] / np.float32(255)
    colour = keras_symsr.load(QUICK)(grey.repeat(3, axis=3))
    np.testing.assert_allclose(keras_symsr.load(QUICK, channels=1)(grey), colour[..., 1:2], atol=1e-5)


def test_fsrcnn_sef_beats_the_papers_figure(shared):
    assert keras_symsr.evaluate("fsrcnn_sef_x3", shared / "data" / "Set5").means[1].psnr > 32.92


def test_a_preset_is_upscaled_without_tensorflow():
    code = "import sys, numpy, keras_symsr; keras_symsr.upscale(numpy.ones((5, 5))); print(*sys.modules)"
    assert {"tensorflow", "keras"}.isdisjoint(python(code).split())


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(InputError, match="nearest names are fsrcnn_sef_x3"):
        keras_symsr.load("fsrcnn-sef-x3")


def test_altered_weights_are_refused(tmp_path, monkeypatch):
    shutil.copy(records.model_file("symsr_tiny_x3"), tmp_path / f"{QUICK}.keras")
    monkeypatch.setattr(records, "FILES", tmp_path)
    with pytest.raises(InputError, match="damaged"):
        keras_symsr.load(QUICK)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:9000], lambda data: data[:9000] + b"x" * 9 + data[9009:], lambda _: b""]
)
def test_a_damaged_model_file_is_refused(tmp_path, damage):
    (tmp_path / "model.keras").write_bytes(damage(records.model_file(QUICK).read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        keras_symsr.upscale(sample(), tmp_path / "model.keras")


def test_code_in_a_model_file_is_not_run(tmp_path):
    witness = str(tmp_path / "ran")
    layer = keras.layers.Lambda(lambda x, path=witness: (open(path, "w").close(), x)[1])  # noqa: PTH123
    keras.Sequential([keras.Input((None, None, 3)), layer]).save(tmp_path / "model.keras")
    (tmp_path / "ran").unlink(missing_ok=True)
    with pytest.raises(InputError, match="Lambda"):
        keras_symsr.load(tmp_path / "model.keras")
    assert not (tmp_path / "ran").exists()
