"""A model of two networks, one for clean pictures and one for damaged ones, through everything that takes a model."""

import keras
import numpy as np
import pytest

import keras_symsr
from keras_symsr import InputError, models
from keras_symsr.inference.keras_engine import KerasEngine
from keras_symsr.layers import DihedralEnsemble
from keras_symsr.models.specialists import joined
from keras_symsr.runtime.reading import read_network
from keras_symsr.training.recipe import Recipe
from keras_symsr.training.starting_model import starting_model
from tests.helpers import levels_apart, sample

PICTURE = sample()[40:70, 90:124]
BATCH = PICTURE[None] / np.float32(255)


def small(denoises, scale=2, depth=0):
    model = models.symsr(scale, "4a+4d", depth, colour=True, denoises=denoises)
    # A new head is nearly zero, which would make any two networks alike.
    model.network.get_layer("head").kernel.assign(0.1 * keras.random.normal((3, 3, 8, 3 * scale**2)))
    return model


@pytest.fixture
def halves():
    keras.utils.set_random_seed(0)
    return small(False), small(True)


@pytest.fixture
def saved(halves, tmp_path):
    joined(*halves).save(tmp_path / "pair.keras")
    return tmp_path / "pair.keras"


@pytest.mark.parametrize("channels", [1, 3])
def test_the_strength_chooses_the_network_wherever_it_runs(halves, saved, channels):
    clean, damaged = (half.rebuilt(channels=channels) for half in halves)
    picture, batch = PICTURE[..., :channels], BATCH[..., :channels]
    assert np.abs(clean(batch) - damaged(batch)).max() > 0.02
    assert read_network(saved.read_bytes()).clean
    unset = keras_symsr.load(saved, channels)
    on_keras = KerasEngine(unset, unset.contract, "")
    for strength, half in ((0, clean), (0.1, damaged.rebuilt(denoise=0.1)), (9, damaged.rebuilt(denoise=9))):
        model, expected = keras_symsr.load(saved, channels, strength), half(batch)
        for each in (model, models.fold(model)):
            np.testing.assert_allclose(each(batch), expected, atol=1e-5)
        results = [keras_symsr.upscale(picture, each, denoise=strength) for each in (saved, DihedralEnsemble(model))]
        results.append(on_keras.enlarge(picture, denoise=strength))
        for result in results:
            assert levels_apart(result, np.clip(255 * expected[0], 0, 255)) < 0.51


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("strength", [None, 6])
def test_fit_trains_the_network_that_upscale_then_runs(saved, rng, strength):
    model = keras_symsr.load(saved, denoise=strength)
    learner, other = (model.network.clean, model.network.damaged)[:: -1 if strength else 1]
    before = learner.get_weights()[-1], other.get_weights()[-1]
    model.compile("adam", "mse")
    model.fit(BATCH.repeat(2, axis=0), np.zeros((2, 60, 68, 3)), verbose=0)
    assert not np.array_equal(learner.get_weights()[-1], before[0])
    np.testing.assert_array_equal(other.get_weights()[-1], before[1])
    grainy = (PICTURE + rng.normal(0, 12, PICTURE.shape)).clip(0, 255).astype(np.uint8)
    expected = np.clip(255 * model(grainy[None] / np.float32(255))[0], 0, 255)
    model.save(saved)
    for each in (model, saved):
        assert levels_apart(keras_symsr.upscale(grainy, each), expected) < 0.51


def test_training_starts_from_the_network_that_suits_the_recipe(halves, saved):
    clean, damaged = halves
    np.testing.assert_allclose(starting_model(Recipe(start_from=str(saved)))(BATCH), clean(BATCH), atol=1e-5)
    for_jpeg = starting_model(Recipe(start_from=str(saved), degrade={"jpeg": 1}))
    np.testing.assert_allclose(for_jpeg.rebuilt(denoise=5)(BATCH), damaged.rebuilt(denoise=5)(BATCH), atol=1e-5)
    assert not starting_model(Recipe(start_from=str(saved), scale=3)).contract.denoises


@pytest.mark.parametrize(
    "unlike", [{"denoises": False}, {"denoises": True, "scale": 3}, {"denoises": True, "depth": 1}]
)
def test_unlike_networks_are_not_joined(unlike):
    with pytest.raises(InputError, match="must differ only"):
        joined(small(False), small(**unlike))
