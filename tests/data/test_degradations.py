import numpy as np
import pytest
from PIL import Image

from keras_symsr import InputError
from keras_symsr.data.degradations import Degradation, reduced
from keras_symsr.imaging.resize import degrade
from tests.helpers import levels_apart, sample


def test_the_default_is_the_literatures_reduction(rng):
    assert levels_apart(Degradation().apply(sample(), 3, rng).low, degrade(sample(), 3)[0]) <= 1


@pytest.mark.parametrize("name", ["box", "bilinear", "lanczos"])
def test_reductions_equal_pillows_away_from_the_edges(name):
    plane = sample()[..., 1] / np.float32(255)
    expected = np.asarray(Image.fromarray(plane).resize((64, 64), Image.Resampling[name.upper()]))
    np.testing.assert_allclose(reduced(plane[..., None], 4, name)[4:-4, 4:-4, 0], expected[4:-4, 4:-4], atol=1e-5)


def test_noise_has_its_size_and_is_drawn_afresh(rng):
    flat, noise = np.full((128, 128, 3), 128, np.uint8), Degradation.create({"noise": 1, "noise_sigma": 10})
    first, second = (noise.apply(flat, 2, rng) for _ in range(2))
    assert first.low.std() == pytest.approx(10, rel=0.05)
    assert not np.array_equal(first.low, second.low)


def test_a_coarser_jpeg_states_a_greater_strength(rng):
    fine, coarse = (Degradation.create({"jpeg": 1, "jpeg_quality": q}).apply(sample(), 2, rng) for q in (90, 30))
    assert 0 < fine.damage.strength < coarse.damage.strength


def test_thresholding_leaves_black_and_white_in_the_target_too(rng):
    low, high, _ = Degradation(threshold=1).apply(sample(), 2, rng)
    assert set(low.ravel()) == {0, 255}
    assert not np.ptp(high, axis=2).any()
    assert np.isin(high, (0, 255)).mean() > 0.85


def test_a_size_without_its_share_is_refused():
    with pytest.raises(InputError, match="needs jpeg too"):
        Degradation.create({"jpeg_quality": 50})
