import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_symsr import InputError, layers
from keras_symsr.imaging import d4, resize
from tests.helpers import asymmetry, foreign_network, noise

LAYERS = {
    "bicubic": (lambda: layers.BicubicUpsample(3), 3),
    "tied": (lambda: layers.D4Conv2D("4a+1", "8+4d", 3, zero_sum=True), 5),
    "depth_to_space": (lambda: layers.DepthToSpace(2), 4),
    "gate": (lambda: layers.Gate(layers.D4Conv2D("4a+1", "4a+1", 1)), 5),
    "luma": (layers.Luma, 3),
    "mirror": (lambda: layers.MirrorPad(11), 2),
    "zero_sum": (lambda: layers.ZeroSumConv2D(2, 3), 1),
    "ensemble": (lambda: layers.DihedralEnsemble(foreign_network(), "median"), 3),
}


@pytest.mark.parametrize("name", LAYERS)
def test_shapes_and_saving(name, tmp_path):
    make, channels = LAYERS[name]
    layer, batch = make(), noise(2, 7, 9, channels)
    image = keras.Input((None, None, channels))
    model = keras.Model(image, layer(image))
    model.save(tmp_path / "model.keras")
    assert tuple(layer.compute_output_shape(batch.shape)) == tuple(model(batch).shape)
    np.testing.assert_array_equal(keras.models.load_model(tmp_path / "model.keras")(batch), model(batch))


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 14))
def test_mirror_pad_works_on_images_smaller_than_the_padding(height, width, padding):
    batch = noise(1, height, width, 2)
    expected = np.pad(batch, [(0, 0), (padding, padding), (padding, padding), (0, 0)], "symmetric")
    np.testing.assert_array_equal(layers.MirrorPad(padding)(batch), expected)


@pytest.mark.parametrize("scale", [2, 3, 4, 5])
def test_bicubic_layer_equals_the_resizer(scale):
    image = noise(5, 8, 3)
    result = layers.BicubicUpsample(scale)(layers.MirrorPad(2)(image[None]))[0]
    np.testing.assert_allclose(result, resize.bicubic(image, 5 * scale, 8 * scale), atol=1e-5)


@pytest.mark.parametrize(("reduction", "pool"), [("mean", np.mean), ("median", np.median)])
def test_ensemble_pools_the_eight_estimates_and_is_symmetric(reduction, pool):
    network, batch = foreign_network(), noise(2, 15, 22, 3)
    estimates = [g.inverse.apply(np.asarray(network(g.apply(batch, (1, 2)))), (1, 2)) for g in d4.ELEMENTS]
    ensemble = layers.DihedralEnsemble(network, reduction)
    np.testing.assert_allclose(ensemble(batch), pool(estimates, axis=0), atol=1e-6)
    assert asymmetry(ensemble, batch) < 1e-5 < 0.01 < asymmetry(network, batch)


def test_ensemble_of_an_unbuilt_model_fits_and_saves(tmp_path):
    ensemble, batch = (
        layers.DihedralEnsemble(keras.Sequential([keras.layers.Conv2D(1, 3, padding="same")])),
        noise(4, 5, 7, 1),
    )
    ensemble.compile("sgd", "mse")
    losses = ensemble.fit(batch, batch, epochs=3, verbose=0).history["loss"]
    ensemble.save(tmp_path / "model.keras")
    assert losses[-1] < losses[0]
    np.testing.assert_array_equal(keras.models.load_model(tmp_path / "model.keras")(batch), ensemble(batch))


@pytest.mark.parametrize("scale", [2, 3, 4, 5, 8])
def test_sef_reassembles_the_image_that_its_branches_were_cut_from(scale):
    high = noise(1, 3 * scale, 2 * scale, 1)
    corners = [divmod(subpixel, scale) for subpixel in d4.sef_subpixels(scale)]
    turned = [g.apply(high, (1, 2)) for g in d4.ELEMENTS]
    branches = [np.concatenate([image[:, i::scale, j::scale] for i, j in corners], axis=-1) for image in turned]
    np.testing.assert_allclose(layers.SEFDepthToSpace(scale)(branches), high, atol=1e-6)


@given(st.sampled_from([-1e6, -1.0, 0.0, 1e-6, 255.0]))
def test_a_gate_passes_any_factor_through_but_is_not_linear(factor):
    gate, (x, y) = layers.Gate(keras.layers.Conv2D(4, 1, use_bias=False)), noise(2, 1, 3, 3, 4) - 0.5
    np.testing.assert_allclose(gate(factor * x), factor * np.asarray(gate(x)), atol=1e-4 * abs(factor))
    assert np.abs(gate(x + y) - gate(x) - gate(y)).max() > 0.01


def test_bad_arguments_are_quoted():
    with pytest.raises(InputError, match="received 1"):
        layers.SEFDepthToSpace(1)
    with pytest.raises(InputError, match="'max'"):
        layers.DihedralEnsemble(foreign_network(), "max")
