import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_symsr import models
from keras_symsr.training import parity_network
from keras_symsr.training.loop import stepper_for
from keras_symsr.training.objective import Plan, patch_rmse
from keras_symsr.training.parity_stepper import ParityStepper
from keras_symsr.training.patches import Patches
from tests.helpers import lively, noise

MODELS = {
    "every field": lambda: models.symsr(3, ["8+4a+4d+1", "4a"], 2, head=1),
    "wide": lambda: models.symsr(2, "8+8+4a+4a+4a+4d+4d", 1, stem=3, head=5),
    "wide with a level": lambda: models.symsr(2, "8+8+4a+4a+4a+4d+4d", 0, denoises=True),
    "colour with a level": lambda: models.symsr(2, "4a+4d", 1, colour=True, denoises=True),
    "scale 1": lambda: models.symsr(1, "8", 1, colour=True),
}


def patches_for(model, count, size=5):
    planes, span = model.contract.planes, size + 2 * model.halo
    targets = noise(count, size * model.scale, size * model.scale, planes, seed=1) - 0.5
    return Patches(noise(count, span, span, planes), targets, noise(count, 1, 1, 1, seed=2) / 5)


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize(("name", "count"), [*zip(MODELS, (16, 3, 5, 21, 8), strict=True)])
def test_the_loss_and_gradient_equal_keras(name, count, threads, monkeypatch):
    monkeypatch.setattr(parity_network, "_LEAST_SHARED_WORK", 1 if threads else np.inf)
    keras.utils.set_random_seed(0)
    model = lively(MODELS[name]())
    patches, stepper = patches_for(model, count), ParityStepper(model, Plan(1, count, 0.01))
    with tf.GradientTape() as tape:
        results = model.network([patches.inputs, patches.levels] if model.contract.denoises else patches.inputs)
        expected_loss = tf.reduce_mean(patch_rmse(patches.targets, results))
    expected = tape.gradient(expected_loss, model.network.trainable_variables)
    for _ in range(2):
        loss, gradient = stepper.loss_and_gradient(patches)
        assert loss == pytest.approx(float(expected_loss), rel=1e-5)
        for ours, theirs in zip(stepper.kernels(gradient), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-4 * np.abs(theirs).max())


def test_only_a_gated_symsr_on_one_machine_takes_our_kernels():
    plan = Plan(1, 4, 0.01)
    assert isinstance(stepper_for(MODELS["scale 1"](), plan), ParityStepper)
    frozen = MODELS["scale 1"]()
    frozen.network.layers[0].trainable = False
    for model in (models.symsr(2, "8", 0, gated=False), models.fsrcnn(2, 4, 2, 0), frozen):
        assert not isinstance(stepper_for(model, plan), ParityStepper)
    assert not isinstance(stepper_for(MODELS["scale 1"](), plan, tf.distribute.get_strategy()), ParityStepper)
