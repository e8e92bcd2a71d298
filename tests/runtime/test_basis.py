import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_symsr.imaging import d4
from keras_symsr.runtime import arithmetic
from keras_symsr.runtime.basis import Packing

fields = st.lists(st.sampled_from(["8", "4a", "4d", "1", "grid3", "grid4", "rgb2"]), min_size=1, max_size=3).map(
    "+".join
)


@given(st.sampled_from([1, 3, 5]), fields, fields)
def test_a_tied_kernel_equals_its_packed_weights(size, inputs, outputs):
    rng, packing = np.random.default_rng(0), Packing(size, inputs, outputs)
    kernel = d4.tied(rng.normal(size=d4.kernel_shape(size, inputs, outputs)), inputs, outputs)
    window = rng.normal(size=(size * size, kernel.shape[2]))
    folded, weights = [packing.inputs.fold(pixel) for pixel in window], packing.pack(kernel)
    products = arithmetic.Products(weights.__getitem__)
    sums = arithmetic.convolve(packing, range(kernel.shape[3]), lambda tap, n: folded[tap][n], products)
    np.testing.assert_allclose(
        packing.outputs.unfold(sums), window.ravel() @ kernel.reshape(window.size, -1), atol=1e-4
    )
    assert len(weights) == d4.kernel_orbits(size, inputs, outputs).max() + 1


def test_fields_of_eight_take_three_sixteenths_of_the_multiplications():
    assert Packing(3, "8+8", "8+8").multiplications == 9 * 16 * 16 * 3 // 16


@pytest.mark.parametrize(("name", "exact"), [("tanh", np.tanh), ("sigmoid", lambda x: 1 / (1 + np.exp(-x)))])
def test_activations_in_float32(name, exact):
    x = np.linspace(-30, 30, 20001, dtype=np.float32)
    np.testing.assert_allclose(arithmetic.ACTIVATIONS[name](x), exact(x.astype(float)), atol=1e-6, rtol=0)
