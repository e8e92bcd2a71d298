"""What `upscale` runs is what Keras runs, whatever the model or its file."""

import io
import json
import zipfile

import h5py
import keras
import numpy as np
import pytest

import keras_symsr
from keras_symsr import InputError, layers, models, upscale
from keras_symsr.inference.choice import engine_for
from keras_symsr.models import folding
from keras_symsr.presets.records import model_file
from keras_symsr.runtime.engine import KernelEngine
from keras_symsr.runtime.network import NotFoldableError
from keras_symsr.runtime.reading import read_network
from tests.helpers import QUICK, levels_apart, noise, sample

Conv2D = keras.layers.Conv2D


def chain(*stack):
    return lambda x: keras.Sequential([keras.Input((None, None, 1)), *stack, layers.DepthToSpace(2)])(x)


def before_the_transforms(x):
    branch = Conv2D(1, 3)
    return layers.SEFDepthToSpace(2)([branch(y) for y in layers.DihedralTransforms()(Conv2D(1, 3)(x))])


def transforms_out_of_order(x):
    branch, turned = Conv2D(1, 5), layers.DihedralTransforms()(x)
    return layers.SEFDepthToSpace(2)([branch(turned[n]) for n in (1, 0, 2, 3, 4, 5, 6, 7)])


def applied_twice(x):
    twice = Conv2D(4, 1, activation="tanh")
    return layers.DepthToSpace(2)(twice(twice(Conv2D(4, 5)(x))))


def with_a_skip(x):
    y = Conv2D(4, 5)(x)
    return layers.DepthToSpace(2)(y + Conv2D(4, 1)(y))


# Each network, and whether our kernels take it.
NETWORKS = {
    "a convolution before the transforms": (before_the_transforms, True),
    "transforms out of order": (transforms_out_of_order, False),
    "a layer applied twice": (applied_twice, True),
    "a skip": (with_a_skip, False),
    "tanh": (lambda x: chain(Conv2D(3, 3, activation="tanh"), Conv2D(4, 3))(x), True),
    "gelu": (lambda x: chain(Conv2D(3, 3, activation="gelu"), Conv2D(4, 3))(x), False),
    "softmax": (lambda x: chain(Conv2D(3, 3, activation="softmax"), Conv2D(4, 3))(x), False),
    "a slope for each channel": (
        lambda x: chain(Conv2D(4, 5), keras.layers.PReLU("ones", shared_axes=(1, 2)))(x),
        False,
    ),
    "dilation": (lambda x: chain(Conv2D(4, 3, dilation_rate=2))(x), False),
    "even kernels": (lambda x: chain(Conv2D(3, 2), Conv2D(4, 4))(x), False),
    "fields that do not meet": (
        lambda x: chain(layers.D4Conv2D("1", "4a", 3), layers.D4Conv2D("4d", "grid2", 3))(x),
        True,
    ),
}


def framed(build):
    keras.utils.set_random_seed(0)
    luma = keras.Input((None, None, 1))
    return models.Upscaler(keras.Model(luma, build(luma)), 2, 2)


@pytest.mark.parametrize(("build", "folds"), NETWORKS.values(), ids=NETWORKS)
def test_a_users_network_gives_what_keras_gives(build, folds, tmp_path):
    model, picture = framed(build), sample()[30:39, 90:103]
    model.save(tmp_path / "model.keras")
    expected = np.clip(255 * model(picture[None] / 255)[0], 0, 255)
    for given_as in (model, tmp_path / "model.keras"):
        assert levels_apart(upscale(picture, given_as), expected) < 0.51
        assert isinstance(engine_for(given_as), KernelEngine) == folds
        assert not engine_for(given_as).contract.range_free


def test_an_activation_of_the_users_own():
    model, picture = framed(chain(Conv2D(3, 3, activation=lambda x: x * x), Conv2D(4, 3))), noise(6, 9, 3)
    np.testing.assert_allclose(upscale(picture, model), model(picture[None])[0], atol=1e-5)


def test_arrays_that_differ_from_the_model_are_not_used(monkeypatch):
    other = read_network(model_file("symsr_small_x2").read_bytes())
    monkeypatch.setattr(folding, "read_network", lambda _: other)
    model, picture = keras_symsr.load(QUICK), noise(6, 9, 3)
    np.testing.assert_allclose(upscale(picture, model), model(picture[None])[0], atol=1e-5)


def rewritten(source, target, entry, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == entry else old.read(name))
    return target


def with_weights(tmp_path, change, source=None):
    def edit(content):
        stream = io.BytesIO(content)
        with h5py.File(stream, "r+") as file:
            change(file["layers/sequential/layers/d4_conv2d_1/vars"])
        return stream.getvalue()

    return rewritten(source or model_file(QUICK), tmp_path / "model.keras", "model.weights.h5", edit)


def replace_kernel(group, **dataset):
    del group["0"]
    group.create_dataset("0", **dataset)


def test_swapped_weights_are_the_ones_that_run_even_beside_an_old_compiled_graph(tmp_path):
    old, picture = keras_symsr.__path__[0] + "/../tests/stored/symsr_2.keras", noise(6, 9, 3)
    path = with_weights(tmp_path, lambda group: replace_kernel(group, data=-group["0"][()]), old)
    np.testing.assert_allclose(upscale(picture, path), keras_symsr.load(path)(picture[None])[0], atol=1e-5)
    assert levels_apart(upscale(picture, path), upscale(picture, old)) > 0.01


@pytest.mark.parametrize(
    ("dataset", "cause"),
    [
        ({"data": np.full((3, 3, 8, 8), np.nan, np.float32)}, "NaN or infinite weights"),
        ({"data": np.zeros((3, 3, 8, 16), np.float32)}, "cannot be loaded"),
    ],
)
def test_bad_weights_are_refused_before_a_kernel_runs(tmp_path, dataset, cause):
    with pytest.raises(InputError, match=cause):
        upscale(noise(6, 9, 3), with_weights(tmp_path, lambda group: replace_kernel(group, **dataset)))


def test_weights_are_not_read_from_other_files_or_beyond_what_is_stored(tmp_path):
    (tmp_path / "private").write_bytes(bytes(2304))
    for dataset in ({"shape": (3, 3, 8, 8), "external": tmp_path / "private"}, {"shape": (9999,) * 3, "chunks": True}):
        path = with_weights(tmp_path, lambda group, dataset=dataset: replace_kernel(group, dtype="f4", **dataset))
        with pytest.raises(NotFoldableError, match="odd HDF5"):
            read_network(path.read_bytes())


@pytest.mark.parametrize("change", [{"halo": 3}, {"halo": 40}, {"scale": 3}, {"scale": 2.0}])
def test_a_scale_or_halo_that_the_weights_do_not_have_is_refused(tmp_path, change):
    def edit(content):
        config = json.loads(content)
        return json.dumps(config | {"config": config["config"] | change})

    with pytest.raises(InputError, match=r"model\.keras"):
        upscale(noise(6, 9, 3), rewritten(model_file(QUICK), tmp_path / "model.keras", "config.json", edit))
