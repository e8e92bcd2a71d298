"""The training loop: rounds of steps on patches made ahead, with a checkpoint after each."""

import contextlib
import dataclasses
import logging
import math
import shutil
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
from tqdm import tqdm

from keras_symsr.atomic import refuse_existing
from keras_symsr.errors import InputError
from keras_symsr.imaging import d4
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.presets.records import presets
from keras_symsr.presets.storage import save
from keras_symsr.training import data
from keras_symsr.training.checkpoints import Checkpoint, SavedRun
from keras_symsr.training.devices import default_strategy, is_chief
from keras_symsr.training.patches import PatchSampler
from keras_symsr.training.recipe import Recipe
from keras_symsr.training.starting_model import built, starting_model
from keras_symsr.training.stepper import Stepper
from keras_symsr.training.tensorboard_log import TensorBoardLog
from keras_symsr.training.validation import Validation

log = logging.getLogger(__name__)

ROUND_STEPS = 100
_BOARDS = "model", "bicubic"


def run_folder(output: Path) -> Path:
    """Where the logs and the checkpoint of the run that makes `output` are kept."""
    return output.with_suffix(".run")


def _identity(recipe: Recipe, planes: list[np.ndarray], model: Upscaler) -> dict[str, Any]:
    """Images and starting weights stand for their paths, so that a run can move to another machine."""
    settings = dataclasses.asdict(recipe)
    for place in ("output", "validation", "validations"):
        del settings[place]
    # A preset keeps its name, so that a run outlives a release with better weights.
    if recipe.start_from and recipe.start_from not in presets():
        settings["start_from"] = data.digest(model.get_weights())
    return settings | {"data": data.digest(planes)}


def _saved_run(checkpoint: Checkpoint, fresh: Upscaler, overwrite: bool, chief: bool) -> SavedRun | None:
    """Even with `overwrite`, a checkpoint of this very run is used: the command must be safe to repeat."""
    try:
        return checkpoint.read(fresh)
    except InputError:
        if not overwrite:
            raise
    if chief:
        checkpoint.path.unlink()
        for name in _BOARDS:
            shutil.rmtree(checkpoint.path.with_name(name), ignore_errors=True)
    return None


def _validate(model: Upscaler, validation: Validation, boards: dict[str, TensorBoardLog], step: int) -> float:
    score, crops = validation.run(model)
    for name, (psnr, ssim) in {"model": score, "bicubic": validation.bicubic_score}.items():
        boards[name].scalars(step, {"validation/psnr": psnr, "validation/ssim": ssim})
        boards[name].flush()
    for n, crop in enumerate(crops):
        boards["model"].image(step, f"crops/{n}", crop)
    return score.psnr


def _run(
    recipe: Recipe,
    model: Upscaler,
    stepper: Stepper,
    sampler: PatchSampler,
    validation: Validation,
    checkpoint: Checkpoint,
    step: int,
    progress: bool,
) -> None:
    rounds = math.ceil(recipe.steps / ROUND_STEPS)
    validated_rounds = {math.ceil(rounds * (n + 1) / recipe.validations) for n in range(recipe.validations)}
    with contextlib.ExitStack() as stack:
        boards = {
            name: stack.enter_context(contextlib.closing(TensorBoardLog(checkpoint.path.parent / name, step + 1)))
            for name in _BOARDS
        }
        bar = stack.enter_context(tqdm(total=recipe.steps, initial=step, unit="step", disable=not progress))
        while step < recipe.steps:
            steps = min(ROUND_STEPS, recipe.steps - step)
            # Seeded by the step, so that a resumed run sees the patches that an unbroken one would.
            patches = sampler.draw(steps * recipe.batch_size, np.random.default_rng([recipe.seed, step]))
            rate = float(model.network.optimizer.learning_rate)
            loss = stepper.fit(*patches)
            if not math.isfinite(loss):
                raise InputError(f"training diverged after step {step}: lower the learning rate")
            step += steps
            boards["model"].scalars(step, {"train/loss": loss, "train/learning_rate": rate})
            if math.ceil(step / ROUND_STEPS) in validated_rounds:
                psnr = _validate(model, validation, boards, step)
                bar.set_postfix_str(f"{psnr:.2f} dB, bicubic {validation.bicubic_score.psnr:.2f}", refresh=False)
            boards["model"].flush()
            checkpoint.save(model, step)
            bar.update(steps)


def train(
    recipe: Recipe | str | Path | None = None,
    *,
    overwrite: bool = False,
    progress: bool = True,
    strategy: Any = None,
    **settings: Any,
) -> Upscaler:
    """Trains a model on a folder of images, saves it, and returns it. The same call resumes a broken run.

    Args:
        recipe: A `Recipe` or its TOML file.
        overwrite: Replace an earlier model of this name, and a checkpoint of other settings.
        strategy: A `tf.distribute.Strategy`. By default: the cluster in TF_CONFIG, or else all GPUs.
        settings: Fields of `Recipe`, which override the file's. `data` and `output` are required.
    """
    if isinstance(recipe, Recipe):
        settings, recipe = dataclasses.asdict(recipe) | settings, None
    recipe = Recipe.create(recipe, **settings)
    folder, output = recipe.places()
    refuse_existing(output, overwrite)
    strategy = strategy or default_strategy()
    keras.utils.set_random_seed(recipe.seed)
    scope, chief = strategy.scope if strategy else contextlib.nullcontext, is_chief(strategy)
    with scope():
        model = starting_model(recipe)
    training, held_out = data.split(recipe, folder, model.scale)
    checkpoint = Checkpoint(run_folder(output) / "checkpoint.npz", _identity(recipe, training, model))
    saved = _saved_run(checkpoint, model, overwrite, chief)
    with scope():
        if saved and saved.origin != model.origin:
            model = built(saved.origin["architecture"], model.scale, saved.origin["shape"])
        rate = recipe.learning_rate or (0.001 if recipe.start_from else 0.01)
        stepper = Stepper(model.network, rate, recipe.steps, recipe.batch_size, recipe.weight_decay, strategy)
    if saved:
        saved.restore(model.network)
    step = saved.step if saved else 0
    log.info(
        "%s; watch with: tensorboard --logdir %s",
        f"resuming at step {step}" if step else "training",
        checkpoint.path.parent,
    )
    transforms = d4.ELEMENTS if recipe.augment else d4.ELEMENTS[:1]
    pairs = data.training_pairs(training, recipe, model.scale)
    sampler = PatchSampler(pairs, recipe.patch_size, model.scale, model.halo, transforms, model.residual)
    with tempfile.TemporaryDirectory() as scratch:
        if not chief:
            # Reading a distributed variable can be a collective act, so every worker does all that the chief does.
            checkpoint.path = Path(scratch, checkpoint.path.name)
        _run(recipe, model, stepper, sampler, Validation(held_out, model.scale), checkpoint, step, progress and chief)
    trained = model.detached(channels=3)
    if chief:
        save(trained, output)
    return trained
