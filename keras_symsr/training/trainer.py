"""`train`: from a recipe to a model file, with validation, TensorBoard, and a checkpoint after each round."""

import contextlib
import dataclasses
import logging
import math
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
from tqdm import tqdm

from keras_symsr.atomic import refuse_existing
from keras_symsr.data.degradations import Degradation
from keras_symsr.data.documents import font_families
from keras_symsr.errors import InputError
from keras_symsr.imaging import d4
from keras_symsr.models.upscaler import Upscaler
from keras_symsr.presets.records import presets
from keras_symsr.presets.storage import save
from keras_symsr.training import examples
from keras_symsr.training.checkpoints import Checkpoint, SavedRun
from keras_symsr.training.devices import default_strategy, is_chief
from keras_symsr.training.loop import ROUND_STEPS, Stepper, rounds, stepper_for
from keras_symsr.training.objective import Plan
from keras_symsr.training.patches import PatchSampler
from keras_symsr.training.recipe import Recipe
from keras_symsr.training.starting_model import built, starting_model
from keras_symsr.training.tensorboard_log import TensorBoardLog
from keras_symsr.training.validation import Validation

log = logging.getLogger(__name__)

_BOARDS = "model", "bicubic"


def run_folder(output: Path) -> Path:
    """Where the logs and the checkpoint of the run that makes `output` are kept."""
    return output.with_suffix(".run")


def _identity(recipe: Recipe, training: list[examples.Example], model: Upscaler) -> dict[str, Any]:
    """Images, fonts and starting weights stand for their paths, so that a run can move to another machine."""
    settings = dataclasses.asdict(recipe)
    for place in ("output", "validation", "validation_low", "validations"):
        del settings[place]
    # A preset keeps its name, so that a run outlives a release with better weights.
    if recipe.start_from and recipe.start_from not in presets():
        settings["start_from"] = examples.digest(model.get_weights())
    if recipe.low:
        settings["low"] = examples.digest(example.low for example in training)
    if recipe.fonts:
        settings["fonts"] = examples.digest(
            np.fromfile(path, np.uint8) for f in font_families(recipe.fonts) for path in f
        )
    return settings | {"data": examples.digest(example.high for example in training)}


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
    try:
        score, crops = validation.run(model.detached())
    except InputError as error:
        raise InputError(f"training diverged by step {step}: lower the learning rate") from error
    for name, (psnr, ssim) in {"model": score, "bicubic": validation.bicubic_score}.items():
        boards[name].scalars(step, {"validation/psnr": psnr, "validation/ssim": ssim})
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
    first_step: int,
    progress: bool,
) -> float:
    """Returns the PSNR that the model ends with."""
    count = math.ceil(recipe.steps / ROUND_STEPS)
    validated_rounds = {math.ceil(count * n / recipe.validations) for n in range(1, recipe.validations)} - {count}
    boards = {name: TensorBoardLog(checkpoint.path.parent / name, first_step + 1) for name in _BOARDS}
    with tqdm(total=recipe.steps, initial=first_step, unit="step", disable=not progress) as bar:
        before = first_step
        for step, loss in rounds(stepper, sampler, recipe.seed, first_step):
            boards["model"].scalars(step, {"train/loss": loss, "train/learning_rate": stepper.plan.schedule.at(before)})
            if math.ceil(step / ROUND_STEPS) in validated_rounds:
                psnr = _validate(model, validation, boards, step)
                bar.set_postfix_str(f"{psnr:.2f} dB, bicubic {validation.bicubic_score.psnr:.2f}", refresh=False)
            checkpoint.save(model, stepper, step)
            bar.update(step - before)
            before = step
    return _validate(model, validation, boards, recipe.steps)


def _plan(recipe: Recipe) -> Plan:
    usual_rate = 0.001 if recipe.start_from else 0.01
    rate = usual_rate if recipe.learning_rate is None else recipe.learning_rate
    return Plan(recipe.steps, recipe.batch_size, rate, recipe.weight_decay)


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
    output, degradation = recipe.places()[1], Degradation.create(recipe.degrade)
    for_pages = Degradation.create(recipe.degrade_pages or recipe.degrade)
    refuse_existing(output, overwrite)
    strategy = strategy or default_strategy()
    keras.utils.set_random_seed(recipe.seed)
    scope, chief = strategy.scope if strategy else contextlib.nullcontext, is_chief(strategy)
    with scope():
        model = starting_model(recipe)
    if model.scale == 1 and not (recipe.low or degradation.has_strength or degradation.blur or degradation.threshold):
        raise InputError("at scale 1 there is nothing to learn from clean images: give `low` or `degrade`")
    training, held_out = examples.split(recipe, model.contract)
    checkpoint = Checkpoint(run_folder(output) / "checkpoint.npz", _identity(recipe, training, model))
    saved = _saved_run(checkpoint, model, overwrite, chief)
    with scope():
        if saved and saved.origin != model.origin:
            model = built(saved.origin["architecture"], model.scale, saved.origin["shape"]).rebuilt(
                denoise=model.denoise
            )
        if model.contract.denoises and not degradation.has_strength:
            # It learns at level 0 alone, and so must run at that.
            model = model.rebuilt(denoise=0)
        stepper = stepper_for(model, _plan(recipe), strategy, saved.parity if saved else None)
    if saved:
        saved.restore(stepper)
    step = saved.step if saved else 0
    log.info(
        "%s; watch with: tensorboard --logdir %s",
        f"resuming at step {step}" if step else "training",
        checkpoint.path.parent,
    )
    if model.residual and not degradation.has_strength:
        training = examples.filling_the_range(training)
    transforms = d4.ELEMENTS if recipe.augment else d4.ELEMENTS[:1]
    pictures = examples.with_copies_and_drawings(training, recipe, model.contract)
    sampler = PatchSampler(
        pictures, recipe.patch_size, model.contract, degradation, transforms, page_degradation=for_pages
    )
    validation = Validation(held_out, model.contract, degradation)
    with tempfile.TemporaryDirectory() as scratch:
        if not chief:
            # Reading a distributed variable can be a collective act, so every worker does all that the chief does.
            checkpoint.path = Path(scratch, checkpoint.path.name)
        psnr = _run(recipe, model, stepper, sampler, validation, checkpoint, step, progress and chief)
    scores = f"{psnr:.2f} dB on the validation images, where bicubic has {validation.bicubic_score.psnr:.2f}"
    if not psnr >= validation.bicubic_score.psnr:
        raise InputError(f"no model was saved, as it ended with {scores}: train longer, or lower the learning rate")
    # Two parts of one Keras model cannot share a name, and TensorFlow takes few characters in one.
    trained = model.detached(name="trained_" + re.sub("[^A-Za-z0-9]", "_", output.stem))
    if chief:
        save(trained, output)
        log.info("the model has %s", scores)
    return trained
