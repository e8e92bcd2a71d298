"""Training steps per second, with the default batch."""

from functools import partial
from pathlib import Path

import numpy as np

from keras_symsr import Recipe
from keras_symsr.training.starting_model import starting_model
from keras_symsr.training.stepper import Stepper
from tools.benchmark.timing import interleaved
from tools.doc_tables import table

FAMILIES = "symsr_tiny", "symsr_small", "symsr_base", "fsrcnn", "fsrcnn_sef"
_STEPS = 20


def run(peers: Path, data: Path, rounds: int, write: bool) -> dict[str, str]:
    rows, rng = [], np.random.default_rng(0)
    for name in (f"{family}_x3" for family in FAMILIES):
        recipe = Recipe(start_from=name)
        model, count = starting_model(recipe), _STEPS * recipe.batch_size
        stepper = Stepper(model.network, 0.001, 10_000, recipe.batch_size)
        # Past the first steps, which each have an eigendecomposition.
        model.network.optimizer.iterations.assign(100)
        sides = recipe.patch_size + 2 * model.halo, 3 * recipe.patch_size
        patches = [rng.random((count, side, side, 1), np.float32) for side in sides]
        stepper.fit(*patches)
        rows.append((f"`{name}`", f"{1000 * _STEPS / interleaved({0: partial(stepper.fit, *patches)}, 1)[0]:.1f}"))
    return {"training": table(("Preset", "Steps per second"), rows)}
