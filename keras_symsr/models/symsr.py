"""SymSR: exact D4 symmetry in one pass."""

from collections.abc import Sequence

import keras

from keras_symsr.errors import InputError
from keras_symsr.layers.common import checked_scale
from keras_symsr.layers.d4_conv2d import D4Conv2D
from keras_symsr.layers.depth_to_space import DepthToSpace
from keras_symsr.models.initializers import HEAD_VARIANCE, NearIdentity, variance
from keras_symsr.models.plain_layers import prelu
from keras_symsr.models.upscaler import Upscaler


def symsr(
    scale: int = 2, fields: str | Sequence[str] = "8+4a+4a", depth: int = 4, head: int = 3, channels: int = 3
) -> Upscaler:
    """A 5x5 convolution, `depth` of 3x3, and one of side `head` to the sub-pixels, all tied over D4.

    Args:
        fields: The hidden channels, as `D4Conv2D` names them. A list is cycled through, layer by layer.

    Example:
        >>> symsr(3, fields="4a+4d", depth=3).halo
        6
    """
    cycle = [fields] if isinstance(fields, str) else list(fields)
    if depth < 0 or not cycle or head not in (1, 3, 5):
        raise InputError(f"SymSR needs fields, a depth from 0 and a head of 1, 3 or 5; received {fields, depth, head}")
    layers, previous = [keras.Input((None, None, 1))], "1"
    for n in range(depth + 1):
        current = cycle[n % len(cycle)]
        # Tying averages eight entries, which divides their variance by as much.
        size, initializer = (3, NearIdentity(0.5 * 8**0.5)) if n else (5, variance(8))
        layers.append(D4Conv2D(previous, current, size, not n, initializer, name=f"conv_{n}"))
        layers.append(prelu(n))
        previous = current
    subpixels = f"grid{checked_scale(scale)}"
    layers.append(D4Conv2D(previous, subpixels, head, kernel_initializer=variance(HEAD_VARIANCE), name="head"))
    network = keras.Sequential([*layers, DepthToSpace(scale, name="subpixels")], name="network")
    origin = {"architecture": "symsr", "shape": {"fields": cycle, "depth": depth, "head": head}}
    return Upscaler(network, scale, 2 + depth + head // 2, channels, origin=origin, name=f"symsr_x{scale}")
