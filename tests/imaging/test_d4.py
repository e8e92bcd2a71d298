import numpy as np
import pytest

from keras_symsr import InputError
from keras_symsr.imaging import d4


def test_the_elements_are_numpys_eight_flips_and_rotations():
    grid = np.arange(6).reshape(2, 3)
    expected = {str(np.rot90(start, turns)) for start in (grid, grid[::-1]) for turns in range(4)}
    assert {str(g.apply(grid)) for g in d4.ELEMENTS} == expected
    assert all(np.array_equal(g.inverse.apply(g.apply(grid)), grid) for g in d4.ELEMENTS)


@pytest.mark.parametrize(
    ("scale", "outputs", "counts"),
    [
        (2, 1, [[2, 2], [2, 2]]),
        (3, 3, [[2, 2, 2], [2, 8, 2], [2, 2, 2]]),
        (4, 3, [[2, 1, 1, 2], [1, 2, 2, 1], [1, 2, 2, 1], [2, 1, 1, 2]]),
    ],
)
def test_sef_estimate_counts_are_those_of_the_papers_figure_4(scale, outputs, counts):
    assert len(d4.sef_subpixels(scale)) == outputs
    assert d4.sef_estimate_counts(scale).tolist() == counts


def test_a_tied_kernel_has_one_free_value_for_each_orbit():
    assert d4.kernel_orbits(3, "1", "1").max() + 1 == 3
    assert d4.kernel_orbits(3, "8", "8").max() + 1 == 9 * 8


def test_an_unknown_field_is_named():
    with pytest.raises(InputError, match="'4x'"):
        d4.channel_permutations("8+4x")
