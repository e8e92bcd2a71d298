import keras
import numpy as np
import pytest

from keras_symsr import DihedralEnsemble, models, upscale
from keras_symsr.exporters.runtime_graph import compile_network
from keras_symsr.inference.engine import LiteRTEngine
from keras_symsr.inference.tiling import enlarge_into
from keras_symsr.layers import DepthToSpace
from keras_symsr.models.folding import as_upscaler
from tests.helpers import lively, noise

NETWORKS = {
    "in pairs": lambda: models.symsr(3, "4a+4d", 2),
    "in pairs, with dead channels": lambda: models.symsr(2, "4a+1", 1, head=5, stem=3),
    "in pairs, with biases": lambda: models.fsrcnn(4, 6, 3, 1, literal=True),
    "narrow, but eight branches": lambda: as_upscaler(DihedralEnsemble(models.fsrcnn(2, 6, 3, 1), "median")),
    "shared neighbours, head by taps": lambda: models.fsrcnn_sef(3, 16, 4, 1),
}


@pytest.mark.parametrize("build", NETWORKS.values(), ids=NETWORKS)
def test_every_layout_equals_keras_at_every_width(build):
    keras.utils.set_random_seed(0)
    model = lively(build())
    for weight in model.weights:
        if weight.name == "bias":
            weight.assign(noise(*weight.shape) / 10)
    engine = LiteRTEngine(compile_network(model), "test")
    for width in (1, 2, 7, 8, 13):
        image = noise(5, width, 3)
        result = np.empty((5 * model.scale, width * model.scale, 3), np.float32)
        enlarge_into(result, image, engine)
        np.testing.assert_allclose(result, model(image[None])[0], atol=1e-4)


@pytest.mark.parametrize("activation", ["gelu", "softmax", lambda x: x * x], ids=["gelu", "softmax", "own"])
def test_any_activation_in_a_users_network(activation):
    keras.utils.set_random_seed(0)
    convs = [keras.layers.Conv2D(3, 3, activation=activation), keras.layers.Conv2D(4, 3)]
    network = keras.Sequential([keras.Input((None, None, 1)), *convs, DepthToSpace(2)])
    model, image = models.Upscaler(network, 2, 2), noise(6, 9, 3)
    np.testing.assert_allclose(upscale(image, model), model(image[None])[0], atol=1e-4)


def test_a_layer_that_a_users_network_applies_twice():
    keras.utils.set_random_seed(0)
    luma, twice = keras.Input((None, None, 1)), keras.layers.Conv2D(4, 1, activation="tanh")
    network = keras.Model(luma, DepthToSpace(2)(twice(twice(keras.layers.Conv2D(4, 5)(luma)))))
    model, image = models.Upscaler(network, 2, 2), noise(6, 9, 3)
    np.testing.assert_allclose(upscale(image, model), model(image[None])[0], atol=1e-4)
