"""Files saved by released versions. They must keep opening, so never make them again: add new ones."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import keras_symsr

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", sorted(HERE.glob("*.keras")), ids=lambda path: path.stem)
def test_models_give_the_output_that_they_gave(path):
    with np.load(HERE / "outputs_1.npz") as recorded:
        image, expected = recorded["image"], recorded[path.stem]
    np.testing.assert_allclose(keras_symsr.load(path)(image[None])[0], expected, atol=1e-4)
    np.testing.assert_allclose(keras_symsr.upscale(image, path), expected, atol=1e-4)


def test_a_checkpoint_resumes(photos, tmp_path, caplog):
    (tmp_path / "m.run").mkdir()
    shutil.copy(HERE / "checkpoint_1.npz", tmp_path / "m.run" / "checkpoint.npz")
    with caplog.at_level("INFO"):
        keras_symsr.train(data=photos, output=tmp_path / "m.keras", steps=101, shape={"fields": "8", "depth": 0})
    bicubic, model = keras_symsr.evaluate(tmp_path / "m.keras", photos).means
    assert "resuming at step 100" in caplog.text
    assert model.psnr > bicubic.psnr + 0.5
