"""Our methods: a SymSR preset fine-tuned on the scans, and a linear filter for when there is too little to tune on."""

from collections.abc import Callable, Iterator

import keras
import numpy as np
from scipy import ndimage

from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import bicubic, inset
from keras_symsr.layers.depth_to_space import DepthToSpace
from keras_symsr.models.folded_model import plain_stack
from keras_symsr.models.folding import Probe
from keras_symsr.models.plain_layers import first_conv
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.presets.storage import load
from keras_symsr.scanner.filters import blurred, reduced
from keras_symsr.scanner.pairs import CONTEXT, Pair, Tiles
from keras_symsr.training.examples import Example
from keras_symsr.training.loop import rounds, stepper_for
from keras_symsr.training.objective import Plan
from keras_symsr.training.patches import PatchSampler

STEPS = 1500
_PRESET = "symsr_small_x2"
_BATCH, _PATCH, _LEARNING_RATE = 16, 16, 0.004
# A scanner blurs differently along and across its travel, so no transposes. Flips keep the model from learning a shift.
_FLIPS = [element for element in d4.ELEMENTS if not element.transpose]


def noise_level(tiles: Tiles) -> float:
    """The sensor's noise, from the finest diagonal detail, where blur has left little else."""
    weights = np.outer([1, -2, 1], [1, -2, 1]).astype(np.float32) / 6
    levels = [inset(ndimage.correlate(low, weights), 1).std() for low in tiles.lows if low.min() > 0 and low.max() < 1]
    return float(np.percentile(levels, 15)) if levels else 0.0


def _examples(pairs: list[Pair], rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each tile as it is, then faded or softened with fresh noise: dark and smooth scenes, which the page may lack."""
    noise = max(noise_level(pairs[-1].training), 0.3 / 255)
    for pair in pairs:
        for low, high in zip(pair.training.lows, pair.training.highs, strict=True):
            yield low, high
            contrast = rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(0.02), 0))
            added = noise * np.sqrt(1 - contrast**2) * rng.standard_normal(low.shape, np.float32)
            yield contrast * low + added, contrast * high
            if rng.random() < 0.5:
                # So soft that the scanner's own blur no longer counts: there is only noise to remove.
                smooth = contrast * blurred(high, rng.uniform(6, 12))
                added = noise * rng.uniform(0.5, 2) * rng.standard_normal(low.shape, np.float32)
                yield reduced(smooth) + added, smooth


def _untied(preset: Upscaler) -> Upscaler:
    """The preset as free convolutions, still blind to brightness and contrast."""
    first, *others = plain_stack(Probe(preset).network().branches[0])
    blind = first_conv(first.filters, first.kernel_size[0], False)
    layers = [keras.Input((None, None, 1)), blind, *others, DepthToSpace(2, name="subpixels")]
    network = keras.Sequential(layers, name="network")
    blind.set_weights(first.get_weights())
    return Upscaler(network, 2, preset.halo, name="scanner_symsr_x2")


def fit_symsr(pairs: list[Pair], seed: int = 0, steps: int = STEPS, advance: Callable[[int], object] = int) -> Upscaler:
    model, rng = _untied(load(_PRESET)), np.random.default_rng(seed)
    floor = noise_level(pairs[-1].training) ** 2 + 1e-5
    examples = (Example(high[..., None], low[..., None]) for low, high in _examples(pairs, rng))
    sampler = PatchSampler(examples, _PATCH, model.contract, transforms=_FLIPS, context=CONTEXT, error_floor=floor)
    done = 0
    for step, _ in rounds(stepper_for(model, Plan(steps, _BATCH, _LEARNING_RATE)), sampler, seed):
        advance(step - done)
        done = step
    return model.detached()


def fit_linear(pairs: list[Pair], seed: int = 0) -> Upscaler:
    """The least-squares 7x7 filter from a scan to what bicubic misses, with each tile's error counted relatively."""
    gram, moments = np.zeros((49, 49)), np.zeros((49, 4))
    rng = np.random.default_rng(seed)
    for low, high in _examples(pairs, rng):
        flip = _FLIPS[rng.integers(len(_FLIPS))]
        missed = flip.apply(inset(high - bicubic(low, *high.shape), 2 * CONTEXT))
        targets = missed.reshape(len(missed) // 2, 2, -1, 2).swapaxes(1, 2).reshape(-1, 4)
        windows = np.lib.stride_tricks.sliding_window_view(flip.apply(inset(low, CONTEXT - 3)), (7, 7)).reshape(-1, 49)
        windows = windows - windows.mean(axis=1, keepdims=True)
        weight = 1 / (np.mean(missed**2) + 1e-5)
        gram += weight * (windows.T @ windows)
        moments += weight * (windows.T @ targets)
    layers = [keras.Input((None, None, 1)), first_conv(4, 7, False), DepthToSpace(2, name="subpixels")]
    network = keras.Sequential(layers, name="network")
    network.set_weights([np.linalg.lstsq(gram, moments, rcond=1e-6)[0].reshape(7, 7, 1, 4)])
    return Upscaler(network, 2, 3, name="scanner_linear_x2")
