"""Our methods: a SymSR preset fine-tuned on the scans, and a linear filter for when there is too little to tune on."""

import logging
from collections.abc import Iterator

import keras
import numpy as np
from scipy import ndimage
from tqdm import tqdm

from keras_symsr.imaging import d4
from keras_symsr.imaging.resize import bicubic, inset
from keras_symsr.layers.depth_to_space import DepthToSpace
from keras_symsr.layers.keras_defaults import keras_defaults
from keras_symsr.models.folded_model import plain_stack
from keras_symsr.models.plain_layers import chained, first_conv
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.presets.records import model_file, presets
from keras_symsr.runtime.engine import KernelEngine
from keras_symsr.runtime.network import Network
from keras_symsr.runtime.reading import read_network
from keras_symsr.scanner.filters import blurred, reduced
from keras_symsr.scanner.pairs import CONTEXT, Pair, Tiles
from keras_symsr.training.examples import Example
from keras_symsr.training.loop import rounds, stepper_for
from keras_symsr.training.objective import Plan
from keras_symsr.training.patches import PatchSampler

log = logging.getLogger(__name__)

_PRESETS = "symsr_small_x2", "symsr_photo_fast_x2", "symsr_photo_x2", "symsr_text_x2"
_STRENGTHS, _TRIED_TILES, _MARGIN = (0, 2, 4, 8), 24, 2 * CONTEXT
_BATCH, _PATCH = 16, 16
# For the smallest start. A larger one needs less to adapt, and pays more for each step.
_STEPS, _LEARNING_RATE = 1500, 0.004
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


def best_start(pairs: list[Pair]) -> tuple[Network, float]:
    """Of our presets, each at several strengths, the one that has least error on these scans as it is."""
    tiles = [pair.training[:_TRIED_TILES] for pair in pairs]
    # One tall picture. Its tiles' context keeps them apart.
    lows, truths = np.concatenate([each.lows for each in tiles]), np.concatenate([each.truths for each in tiles])
    errors = {}
    for name in _PRESETS:
        network = read_network(model_file(name).read_bytes()).for_grey()
        engine = KernelEngine(network)
        for strength in _STRENGTHS if network.contract.denoises else [0]:
            enlarged = engine.enlarge(lows.reshape(-1, lows.shape[2], 1), denoise=strength)
            results = enlarged.reshape(len(lows), -1, enlarged.shape[1])[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
            errors[name, network.at(strength), strength] = np.mean((results - truths) ** 2)
    name, network, strength = min(errors, key=errors.__getitem__)
    log.info("starting from %s at strength %g", name, strength)
    return network, strength


@keras_defaults()
def _untied(network: Network, strength: float) -> Upscaler:
    """The network as free convolutions, still blind to brightness."""
    first, *others = plain_stack(network.branches[0])
    blind, denoises = first_conv(first.filters, first.kernel_size[0], False), network.contract.denoises
    layers = chained([blind, *others, DepthToSpace(2, name="subpixels")], denoises=denoises)
    blind.set_weights(first.get_weights())
    return Upscaler(layers, 2, network.reach, denoise=strength if denoises else None, name="scanner_symsr_x2")


def fit_symsr(pairs: list[Pair], seed: int = 0, steps: int | None = None, progress: bool = False) -> Upscaler:
    network, strength = best_start(pairs)
    share = (presets()[_PRESETS[0]].macs / network.macs) ** 0.5
    plan = Plan(steps or round(_STEPS * share), _BATCH, _LEARNING_RATE * share)
    model, rng = _untied(network, strength), np.random.default_rng(seed)
    floor = noise_level(pairs[-1].training) ** 2 + 1e-5
    examples = (Example(high[..., None], low[..., None]) for low, high in _examples(pairs, rng))
    sampler = PatchSampler(examples, _PATCH, model.contract, transforms=_FLIPS, context=CONTEXT, error_floor=floor)
    with tqdm(total=plan.steps, unit="step", disable=not progress) as bar:
        for step, _ in rounds(stepper_for(model, plan), sampler, seed):
            bar.update(step - bar.n)
    return model.detached()


@keras_defaults()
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
