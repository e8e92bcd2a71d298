"""Keras's global settings are for the user's own models."""

import keras
import numpy as np
import pytest

import keras_symsr
from keras_symsr import layers, models
from keras_symsr.layers.keras_defaults import keras_defaults
from tests.helpers import QUICK, noise

SETTINGS = [("image_data_format", "channels_first"), ("dtype_policy", "mixed_float16"), ("floatx", "float64")]


@pytest.fixture(autouse=True)
def settings_restored():
    with keras_defaults():
        yield


def use(setting, value):
    getattr(keras.config, f"set_{setting}")(value)


@pytest.mark.parametrize(("setting", "value"), SETTINGS)
@pytest.mark.parametrize("name", ["symsr_photo_fast_x1", "fsrcnn_s_sef_x2"])
def test_load_fold_and_export_give_what_they_always_give(setting, value, name, tmp_path):
    image = noise(2, 6, 7, 3)
    expected = keras_symsr.load(name)(image)
    use(setting, value)
    model = keras_symsr.load(name)
    for each in (model, models.fold(model), keras_symsr.DihedralEnsemble(model)):
        np.testing.assert_allclose(each(image), expected, atol=1e-5)
    for ending in ("onnx", "tflite"):
        assert keras_symsr.export(name, tmp_path / f"model.{ending}").largest_error < 1e-5
    assert getattr(getattr(keras.config, setting)(), "name", getattr(keras.config, setting)()) == value


@pytest.mark.parametrize(("setting", "value"), SETTINGS)
def test_every_builder_and_the_trainer_work(setting, value, photos, tmp_path):
    use(setting, value)
    for name in set(models.__all__) - {"Upscaler", "fold"}:
        result = getattr(models, name)()(noise(2, 4, 5, 3))
        assert (result.shape, result.dtype) == ((2, 8, 10, 3), "float32")
    shape = {"d": 8, "s": 4, "m": 1}
    keras_symsr.train(data=photos, output=tmp_path / "m.keras", architecture="fsrcnn", shape=shape, steps=100)
    bicubic, model = keras_symsr.evaluate(tmp_path / "m.keras", photos).means
    assert model.psnr > bicubic.psnr + 0.3


def test_a_users_gate_in_float16_keeps_zero():
    use("dtype_policy", "mixed_float16")
    assert not np.asarray(layers.Gate(keras.layers.Conv2D(4, 1))(np.zeros((1, 2, 2, 4)))).any()


def test_presets_and_trained_models_can_be_parts_of_one_model(photos, tmp_path):
    tuned = keras_symsr.train(data=photos, output=tmp_path / "mön modèle.keras", start_from=QUICK, steps=1)
    parts, image = [tuned, *map(keras_symsr.load, (QUICK, "symsr_small_x2"))], keras.Input((None, None, 3))
    mean = keras.Model(image, keras.layers.Average()([part(image) for part in parts]))
    assert mean(noise(2, 4, 5, 3)).shape == (2, 8, 10, 3)
