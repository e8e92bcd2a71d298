import json
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_symsr import InputError, layers, load, models
from keras_symsr.imaging import d4
from keras_symsr.models.warm_start import leaf_layers, warm_start
from tests.helpers import asymmetry, lively, noise

SYMMETRIC = {
    "symsr_x2": lambda: models.symsr(2, "8+4a+4d+1", 2),
    "symsr_x3": lambda: models.symsr(3, ["4a+4d", "8"], 1, head=1),
    "symsr_x5": lambda: models.symsr(5, "8", 1, stem=3, gated=False),
    "colour_x2": lambda: models.symsr(2, "8+4a", 1, colour=True, denoises=True),
    "colour_on_grey_x1": lambda: models.symsr(1, "4a+4d", 1, channels=1, colour=True),
    "fsrcnn_sef_x2": lambda: models.fsrcnn_sef(2, 8, 4, 1),
    "fsrcnn_sef_x3": lambda: models.fsrcnn_sef(3, 8, 4, 1),
    "fsrcnn_sef_x4": lambda: models.fsrcnn_sef(4, 8, 4, 0, channels=1),
    "srcnn_sym_x3": lambda: models.srcnn_sym(3, 6, 4),
    "srcnn_sym_median_x2": lambda: models.srcnn_sym(2, 6, 4, reduction="median"),
}
RANGE_FREE = SYMMETRIC | {"fsrcnn_x3": lambda: models.fsrcnn(3, 8, 4, 1), "srcnn_x4": lambda: models.srcnn(4, 6, 4)}
ALL = RANGE_FREE | {
    "literal_fsrcnn": lambda: models.fsrcnn(2, 8, 4, 1, literal=True),
    "literal_srcnn": lambda: models.srcnn(2, 6, 4, channels=1, literal=True),
    "scanner_mlp": models.scanner_mlp,
}


def built(name):
    keras.utils.set_random_seed(0)
    return lively(ALL[name]())


@pytest.mark.parametrize("name", ALL)
def test_fit_summary_save_load_and_fold(name, tmp_path):
    model = built(name)
    low = noise(2, 5, 8, model.channels)
    before = np.asarray(model(low))
    model.compile(keras.optimizers.Adam(0.01), "mse")
    model.fit(low, noise(*before.shape), epochs=3, verbose=0)
    after = np.asarray(model(low))
    assert np.abs(after - before).max() > 1e-3
    lines = []
    model.summary(print_fn=lambda line, **_: lines.append(line))
    assert "Total params" in "".join(lines)
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(keras.models.load_model(tmp_path / "model.keras")(low), after, atol=1e-6)
    folded = models.fold(model)
    np.testing.assert_allclose(folded(low), after, atol=1e-5)
    assert {type(layer) for layer in leaf_layers(folded) if layer.weights} <= {keras.layers.Conv2D, keras.layers.PReLU}
    if name in SYMMETRIC:
        assert asymmetry(model, low) < 1e-5


@pytest.mark.parametrize("name", RANGE_FREE)
def test_untrained_models_take_any_size_and_any_range(name):
    model = built(name)
    for batch, height, width in [(1, 1, 1), (3, 2, 7), (1, 13, 6)]:
        low = noise(batch, height, width, model.channels)
        assert model(low).shape == (batch, height * model.scale, width * model.scale, model.channels)
        np.testing.assert_allclose(model(200 * low - 30), 200 * np.asarray(model(low)) - 30, atol=2e-3)
    assert (asymmetry(model, low) < 1e-5) == (name in SYMMETRIC)


@pytest.mark.parametrize("name", ["symsr_x2", "fsrcnn_sef_x3", "srcnn_sym_x3", "fsrcnn_x3"])
def test_transformed_images_give_symmetric_models_the_same_gradient(name):
    """The paper's section 3.4: augmentation has nothing to add."""
    model = built(name)
    low, high = noise(1, 6, 9, 3), noise(1, 6 * model.scale, 9 * model.scale, 3, seed=1)
    gradients = []
    for g in d4.ELEMENTS:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(g.apply(low, (1, 2))) - g.apply(high, (1, 2))) ** 2)
        gradients.append(np.concatenate([np.ravel(part) for part in tape.gradient(loss, model.trainable_variables)]))
    assert (np.ptp(gradients, axis=0).max() < 1e-4 * np.abs(gradients).max()) == (name in SYMMETRIC)


@pytest.mark.parametrize(
    ("name", "reduction"), [("fsrcnn_x3", "mean"), ("literal_fsrcnn", "median"), ("srcnn_x4", "mean")]
)
def test_an_ensemble_around_our_model_folds(name, reduction):
    ensemble, low = layers.DihedralEnsemble(built(name), reduction), noise(1, 5, 8, 3)
    folded = models.fold(ensemble)
    assert isinstance(folded, models.Upscaler)
    np.testing.assert_allclose(folded(low), ensemble(low), atol=1e-5)


def test_folding_keeps_a_gates_own_epsilon():
    model, low = built("symsr_x2"), noise(1, 5, 8, 3)
    model.network.get_layer("gate_0").epsilon = 1.0
    np.testing.assert_allclose(models.fold(model)(low), model(low), atol=1e-5)


def test_a_direct_call_is_traced_once_for_all_sizes(monkeypatch):
    model, calls, call = built("symsr_x2"), [], layers.MirrorPad.call
    monkeypatch.setattr(layers.MirrorPad, "call", lambda self, x: calls.append(x) or call(self, x))
    for side in range(3, 9):
        model(noise(1, side, side + 2, 3))
    assert len(calls) == 1


def test_the_literal_networks_have_the_papers_sizes():
    def kernel_entries(model):
        return sum(np.prod(weight.shape) for weight in model.weights if weight.name == "kernel")

    assert kernel_entries(models.srcnn(3, literal=True)) == 8032
    assert kernel_entries(models.fsrcnn(3, literal=True)) == 12464
    assert (kernel_entries(models.scanner_mlp()), models.scanner_mlp().count_params()) == (390, 414)


def test_sef_started_from_a_plain_network_is_close_to_it():
    plain, low = load("fsrcnn_x3"), noise(1, 9, 11, 3)
    sef = models.fsrcnn_sef(3)
    cold = np.abs(sef(low) - plain(low)).mean()
    warm_start(sef, plain)
    assert np.abs(sef(low) - plain(low)).mean() < cold / 2


def test_a_file_from_a_newer_version_says_so(tmp_path):
    built("symsr_x2").save(tmp_path / "now.keras")
    with zipfile.ZipFile(tmp_path / "now.keras") as now, zipfile.ZipFile(tmp_path / "next.keras", "w") as newer:
        config = json.loads(now.read("config.json"))
        config["config"]["format_version"] += 1
        for name in now.namelist():
            newer.writestr(name, json.dumps(config) if name == "config.json" else now.read(name))
    with pytest.raises(InputError, match="newer keras_symsr"):
        load(tmp_path / "next.keras")
