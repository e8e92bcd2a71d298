"""Training steps per second, with the default batch."""

import time
from pathlib import Path

import numpy as np

from keras_symsr import Recipe
from keras_symsr.training.loop import stepper_for
from keras_symsr.training.objective import Plan
from keras_symsr.training.patches import Patches
from keras_symsr.training.starting_model import starting_model
from tools.doc_tables import table

FAMILIES = "symsr_tiny", "symsr_small", "symsr_base", "symsr_photo", "fsrcnn", "fsrcnn_sef"
_STEPS = 40


def _cost(name: str, parity: bool) -> str:
    """Steps a second, and in brackets a second of one core."""
    recipe, rng = Recipe(start_from=name), np.random.default_rng(0)
    model, count = starting_model(recipe), _STEPS * recipe.batch_size
    stepper = stepper_for(model, Plan(10_000, recipe.batch_size, 0.001), parity=parity)
    sides, planes = (recipe.patch_size + 2 * model.halo, 3 * recipe.patch_size), model.contract.planes
    inputs, targets = (rng.random((count, side, side, planes), np.float32) for side in sides)
    patches = Patches(inputs, targets, np.zeros((count, 1, 1, 1), np.float32))
    # Past the first steps, which each have an eigendecomposition.
    stepper.fit(patches)
    start, processor_start = time.perf_counter(), time.process_time()
    stepper.fit(patches)
    return f"{_STEPS / (time.perf_counter() - start):.0f} ({_STEPS / (time.process_time() - processor_start):.1f})"


def run(peers: Path, data: Path, rounds: int, write: bool) -> dict[str, str]:
    rows = [
        (f"`{name}`", _cost(name, True) if name.startswith("symsr") else "", _cost(name, False))
        for name in (f"{family}_x3" for family in FAMILIES)
    ]
    return {"training": table(("Steps a second (a core-second)", "Our kernels", "Through Keras"), rows)}
