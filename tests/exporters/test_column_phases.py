import itertools

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_symsr.exporters.column_phases import PHASES, convolve, spare_groups


@given(
    layers=st.lists(st.tuples(st.sampled_from([1, 3, 3, 5, 7]), st.sampled_from([3, 8, 16])), min_size=1, max_size=5),
    groups=st.integers(1, 3),
)
def test_any_stack_on_phases_equals_plain_convolutions(layers, groups):
    rng = np.random.default_rng(0)
    sizes, widths = zip(*layers, strict=True)
    reach = sum(size // 2 for size in sizes)
    plain = rng.normal(size=(1, 2 + 2 * reach, PHASES * (groups + spare_groups(reach)), 8)).astype(np.float32)
    phases = [plain[:, :, phase::PHASES] for phase in range(PHASES)]
    for size, (inputs, outputs) in zip(sizes, itertools.pairwise([8, *widths]), strict=True):
        kernel = rng.normal(0, 1 / size / inputs**0.5, (size, size, inputs, outputs)).astype(np.float32)
        plain, phases = tf.nn.conv2d(plain, kernel, 1, "VALID"), convolve(phases, kernel, reach)
        reach -= size // 2
    interleaved = np.stack(phases, axis=3).reshape(1, 2, PHASES * groups, widths[-1])
    np.testing.assert_allclose(interleaved, plain[:, :, : PHASES * groups], atol=1e-4)
