import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.metrics import structural_similarity

from keras_symsr.imaging import metrics, resize
from tests.helpers import noise, sample


@pytest.mark.parametrize("size", [(20, 16), (90, 120), (45, 33)])
def test_bicubic_equals_pillows_away_from_the_edges(size):
    plane = noise(48, 60)
    theirs = np.asarray(Image.fromarray(plane).resize(size[::-1], Image.Resampling.BICUBIC))
    np.testing.assert_allclose(resize.inset(resize.bicubic(plane, *size), 4), resize.inset(theirs, 4), atol=1e-5)


@given(st.integers(1, 5), st.integers(0, 17))
def test_mirror_indices_are_numpys_symmetric_padding(size, padding):
    indices = resize.mirror_indices(np.arange(-padding, size + padding), size)
    assert indices.tolist() == np.pad(np.arange(size), padding, "symmetric").tolist()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16])
def test_integers_survive_the_unit_range(dtype):
    values = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
    assert np.array_equal(resize.from_unit(resize.to_unit(values), dtype), values)


def test_ssim_agrees_with_scikit_images_gaussian_window():
    truth = metrics.studio_y(sample()[:90, :130])
    result = truth + 30 * noise(90, 130)
    theirs = structural_similarity(result, truth, gaussian_weights=True, use_sample_covariance=False, data_range=255)
    assert metrics.ssim(result, truth) == pytest.approx(theirs, abs=1e-7)


def test_psnr_of_a_known_error():
    assert metrics.psnr(np.full(9, 2.55), np.zeros(9)) == pytest.approx(40)
    assert metrics.psnr(np.zeros(9, np.uint8), np.full(9, 51, np.uint8)) == pytest.approx(20 * np.log10(5))
