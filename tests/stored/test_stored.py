"""Files saved by released versions. They must keep opening, so never make them again: add new ones."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import keras_symsr
from keras_symsr.runtime.reading import read_network
from keras_symsr.training.recipe import Recipe
from keras_symsr.training.starting_model import starting_model

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(HERE.glob("*.keras")), ids=lambda path: path.stem)
def test_models_give_the_output_that_they_gave(path):
    with np.load(HERE / f"outputs_{path.stem[-1]}.npz") as recorded:
        image, expected = recorded["image"], recorded[path.stem]
    np.testing.assert_allclose(keras_symsr.load(path)(image[None])[0], expected, atol=1e-4)
    assert read_network(path.read_bytes())
    np.testing.assert_allclose(keras_symsr.upscale(image, path), expected, atol=1e-4)


def test_the_second_of_two_specialists_gives_the_output_that_it_gave():
    path = HERE / "specialists_5.keras"
    with np.load(HERE / "outputs_5.npz") as recorded:
        image, expected = recorded["image"], recorded["specialists_5_cleaned"]
    np.testing.assert_allclose(keras_symsr.load(path, denoise=10)(image[None])[0], expected, atol=1e-4)
    np.testing.assert_allclose(keras_symsr.upscale(image, path, denoise=10), expected, atol=1e-4)


def test_a_symsr_from_before_the_gates_stays_ungated_at_another_scale():
    old = starting_model(Recipe(start_from=str(HERE / "symsr_1.keras"), scale=2))
    assert [layer.name for layer in old.network.layers] == ["conv_0", "prelu_0", "head", "subpixels"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("checkpoint_1", {"shape": {"fields": "8", "depth": 0}}),
        ("checkpoint_1_from_preset", {"start_from": "symsr_tiny_x4"}),
        ("checkpoint_2", {"shape": {"fields": "8", "depth": 0}}),
        ("checkpoint_3", {"shape": {"fields": "8", "depth": 0}}),
        ("checkpoint_4", {"shape": {"fields": "8", "depth": 0}}),
    ],
)
def test_a_checkpoint_resumes(photos, tmp_path, caplog, name, settings):
    (tmp_path / "m.run").mkdir()
    shutil.copy(HERE / f"{name}.npz", tmp_path / "m.run" / "checkpoint.npz")
    with caplog.at_level("INFO"):
        keras_symsr.train(data=photos, output=tmp_path / "m.keras", steps=101, **settings)
    bicubic, model = keras_symsr.evaluate(tmp_path / "m.keras", photos).means
    assert "resuming at step 100" in caplog.text
    assert model.psnr > bicubic.psnr + 0.5


@pytest.mark.parametrize("setting", [{"degrade": {"blur": 1}}, {"colour": True}, {"pages": 2}])
def test_a_setting_newer_than_a_checkpoint_stops_it_from_resuming(photos, tmp_path, setting):
    (tmp_path / "m.run").mkdir()
    shutil.copy(HERE / "checkpoint_2.npz", tmp_path / "m.run" / "checkpoint.npz")
    with pytest.raises(keras_symsr.InputError, match=f"different .*{next(iter(setting))}"):
        keras_symsr.train(
            data=photos, output=tmp_path / "m.keras", steps=101, shape={"fields": "8", "depth": 0}, **setting
        )
