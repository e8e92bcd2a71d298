import math

import keras

from keras_symsr.layers.d4_conv2d import D4Conv2D
from keras_symsr.models.warm_start import leaf_layers


def free_parameters(model: keras.Model) -> int:
    """Like `count_params`, but kernel entries that are tied together count once."""
    return sum(
        int(layer.orbits.max()) + 1 if isinstance(layer, D4Conv2D) else sum(math.prod(w.shape) for w in layer.weights)
        for layer in leaf_layers(model)
    )
