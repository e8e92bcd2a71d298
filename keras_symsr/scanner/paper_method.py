"""The paper's method: one MLP, trained on one pair of resolutions after another, with no reset."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from keras_symsr.errors import InputError
from keras_symsr.models.scanner_mlp import scanner_mlp
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.scanner.pairs import Pair
from keras_symsr.training.full_batch import fit_conjugate_gradient

log = logging.getLogger(__name__)

EPOCHS = 250
ORDERS = "paper", "ascending", "descending"
# About 65,000 windows: 600 for each weight, in a batch that takes hundredths of a second.
_MOST_TILES = 64


def stages(pairs: list[Pair], order: str | Sequence[float]) -> list[list[Pair]]:
    """The pairs of each stage. `order` is one of ORDERS, or the stages' lower resolutions."""
    by_dpi: dict[int, list[Pair]] = {}
    for pair in pairs:
        by_dpi.setdefault(round(pair.low.dpi), []).append(pair)
    rungs = sorted(by_dpi)
    # The paper's 25, 100, 50: the coarsest, then the rest from the finest down.
    named = {"paper": rungs[:1] + rungs[:0:-1], "ascending": rungs, "descending": rungs[::-1]}
    chosen = named.get(order, []) if isinstance(order, str) else [round(dpi) for dpi in order]
    if not chosen or not set(chosen) <= set(rungs):
        raise InputError(f"the order must be {', '.join(ORDERS)}, or resolutions from {rungs}; received {order!r}")
    return [by_dpi[dpi] for dpi in chosen]


def stage_batch(pairs: list[Pair], halo: int) -> tuple[np.ndarray, np.ndarray]:
    chosen = [pair.training[: max(1, _MOST_TILES // len(pairs))] for pair in pairs]
    return np.concatenate([tiles.inputs(halo) for tiles in chosen]), np.concatenate([tiles.truths for tiles in chosen])[
        ..., None
    ]


def fit_mlp(
    ordered_stages: list[list[Pair]],
    seed: int = 0,
    epochs: int = EPOCHS,
    log_dir: Path | None = None,
    advance: Callable[[int], object] = int,
) -> Upscaler:
    model = scanner_mlp(seed=seed)
    for number, pairs in enumerate(ordered_stages):
        result = fit_conjugate_gradient(
            model.network,
            *stage_batch(pairs, model.halo),
            epochs=epochs,
            log_dir=log_dir,
            initial_epoch=number * epochs,
            on_epoch=lambda _: advance(1),
        )
        log.debug("%s: MSE %.2e after %d epochs: %s", pairs[0].label, result.last.loss, result.last.number, result.stop)
    return model
