"""SymSR: exact D4 symmetry in one pass."""

from collections.abc import Sequence

from keras_symsr.errors import InputError
from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import BICUBIC_RADIUS
from keras_symsr.layers.common import checked_scale
from keras_symsr.layers.d4_conv2d import D4Conv2D
from keras_symsr.layers.depth_to_space import DepthToSpace
from keras_symsr.layers.gate import Gate
from keras_symsr.layers.keras_defaults import keras_defaults
from keras_symsr.models.initializers import HEAD_VARIANCE, NearIdentity, NearMean, variance
from keras_symsr.models.plain_layers import chained, prelu
from keras_symsr.models.upscaler import Upscaler

# Tying averages eight entries, which divides their variance by as much.
_TIES = 8


def _gate(number: int, fields: str, denoises: bool) -> Gate:
    inputs = f"{fields}+1" if denoises else fields
    mix = D4Conv2D(inputs, fields, 1, kernel_initializer=NearMean(0.3 * _TIES**0.5), name=f"mix_{number}")
    return Gate(mix, name=f"gate_{number}")


@keras_defaults()
def symsr(
    scale: int = 2,
    fields: str | Sequence[str] = "8+4a+4a",
    depth: int = 4,
    head: int = 3,
    channels: int = 3,
    stem: int = 5,
    gated: bool = True,
    colour: bool = False,
    denoises: bool = False,
) -> Upscaler:
    """A convolution of side `stem`, `depth` of 3x3, and one of side `head` to the sub-pixels, all tied over D4.

    Args:
        fields: The hidden channels, as `D4Conv2D` names them. A list is cycled through, layer by layer.
        gated: Whether the activations are `Gate`s, or PReLUs, which suit runtimes that cannot divide.
        colour: Whether the network sees and sharpens RGB, or luma alone.
        denoises: Whether the gates take a noise level, so that one network cleans at any strength.

    Example:
        >>> symsr(3, fields="4a+4d", depth=3).halo
        6
    """
    cycle = [fields] if isinstance(fields, str) else list(fields)
    if depth < 0 or not cycle or head not in (1, 3, 5) or stem not in (3, 5):
        needs = "fields, a depth from 0, a head of 1, 3 or 5 and a stem of 3 or 5"
        raise InputError(f"SymSR needs {needs}; received {fields, depth, head, stem}")
    if denoises and not gated:
        raise InputError("only a gated SymSR takes a noise level")
    planes = 3 if colour else 1
    layers, previous = [], d4.plane_fields(planes)
    for n in range(depth + 1):
        current = cycle[n % len(cycle)]
        size, initializer = (3, NearIdentity(0.5 * _TIES**0.5)) if n else (stem, variance(_TIES))
        layers.append(D4Conv2D(previous, current, size, not n, initializer, name=f"conv_{n}"))
        layers.append(_gate(n, current, denoises) if gated else prelu(n))
        previous = current
    subpixels = d4.plane_fields(planes, checked_scale(scale, least=1))
    layers.append(D4Conv2D(previous, subpixels, head, kernel_initializer=variance(HEAD_VARIANCE), name="head"))
    if scale > 1:
        layers.append(DepthToSpace(scale, name="subpixels"))
    shape = {"fields": cycle, "depth": depth, "head": head, "stem": stem, "gated": gated}
    shape |= {"colour": colour, "denoises": denoises}
    halo, origin = stem // 2 + depth + head // 2, {"architecture": "symsr", "shape": shape}
    if halo < BICUBIC_RADIUS:
        raise InputError("a SymSR of depth 0 needs a stem of 5, or a head of 3 or 5")
    return Upscaler(chained(layers, planes, denoises), scale, halo, channels, origin=origin, name=f"symsr_x{scale}")
