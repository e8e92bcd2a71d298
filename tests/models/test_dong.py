import numpy as np
import pytest
import scipy.io
from scipy import ndimage

import keras_symsr
from keras_symsr import InputError
from keras_symsr.imaging.resize import bicubic, inset
from tests.helpers import noise


def test_an_srcnn_file_computes_what_matlab_would(tmp_path, rng):
    shapes = {"weights_conv1": (81, 3), "weights_conv2": (3, 1, 2), "weights_conv3": (2, 25)}
    stored = {name: rng.normal(0, 0.2, shape) for name, shape in shapes.items()}
    stored |= {f"biases_conv{n}": rng.normal(0, 0.1, (size, 1)) for n, size in ((1, 3), (2, 2), (3, 1))}
    scipy.io.savemat(tmp_path / "x2.mat", stored)
    low = noise(16, 20)
    studio = (16 + 219 * bicubic(low, 32, 40)) / 255
    first = np.dstack([ndimage.correlate(studio, taps.reshape(9, 9, order="F")) for taps in stored["weights_conv1"].T])
    second = np.maximum(first + stored["biases_conv1"].ravel(), 0) @ stored["weights_conv2"][:, 0]
    second = np.maximum(second + stored["biases_conv2"].ravel(), 0)
    third = sum(ndimage.correlate(second[..., n], stored["weights_conv3"][n].reshape(5, 5, order="F")) for n in (0, 1))
    expected = (255 * (third + stored["biases_conv3"].item()) - 16) / 219
    result = np.asarray(keras_symsr.import_dong(tmp_path / "x2.mat", channels=1)(low[None, ..., None]))[0, ..., 0]
    np.testing.assert_allclose(inset(result, 2), inset(expected, 2), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "variant", "expected"),
    [("fsrcnn_s_x2", "plain", 36.60), ("fsrcnn_s_x3", "sef", 32.68), ("fsrcnn_s_x4", "ensemble", 30.41)],
)
def test_the_authors_weights_give_their_known_scores(shared, name, variant, expected):
    model = keras_symsr.import_dong(shared / "peers" / "dong" / f"{name}.mat", sef=variant == "sef")
    model = keras_symsr.DihedralEnsemble(model) if variant == "ensemble" else model
    assert keras_symsr.evaluate(model, shared / "data" / "Set5").means[1].psnr == pytest.approx(expected, abs=0.05)


def test_other_files_are_refused(tmp_path):
    scipy.io.savemat(tmp_path / "x3.mat", {"other": np.ones(3)})
    with pytest.raises(InputError, match="not one of Dong's"):
        keras_symsr.import_dong(tmp_path / "x3.mat")
