import numpy as np

from keras_symsr.data.degradations import Degradation
from keras_symsr.imaging.resize import bicubic, inset
from keras_symsr.runtime.network import Contract
from keras_symsr.training.examples import Example, Page
from keras_symsr.training.patches import PatchSampler
from tests.helpers import noise


def test_targets_line_up_with_their_inputs_under_every_transform(rng):
    low = noise(12, 17, 1)
    inputs, targets = PatchSampler([Example(low.repeat(3, 0).repeat(3, 1), low)], 6, Contract(3, 4)).draw(60, rng)[:2]
    for patch, target in zip(inputs[..., 0], targets[..., 0], strict=True):
        expected = patch.repeat(3, 0).repeat(3, 1) - bicubic(patch, 42, 42)
        np.testing.assert_allclose(target, inset(expected, 12), atol=1e-3)


def test_flat_areas_are_seldom_drawn(rng):
    high = np.hstack([noise(64, 32), np.zeros((64, 300), np.float32)])
    inputs = PatchSampler([Example(high[..., None])], 8, Contract(2, 2)).draw(200, rng).inputs
    assert np.mean(np.ptp(inputs, axis=(1, 2, 3)) > 0) > 0.9


def test_pages_alone_get_their_own_degradation(rng):
    examples = [Example(0.4 + 0.2 * noise(40, 40, 1)), Page(noise(40, 40, 1))]
    sampler = PatchSampler(examples, 8, Contract(2, 2), Degradation(blur=1), page_degradation=Degradation(threshold=1))
    inputs = sampler.draw(100, rng).inputs.reshape(100, -1)
    bilevel, grey = np.isin(inputs, (0, 1)).all(axis=1), (np.abs(inputs - 0.5) <= 0.11).all(axis=1)
    assert (bilevel | grey).all()
    assert 15 < bilevel.sum() < 85
