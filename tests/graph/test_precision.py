"""Rounding to bytes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netc.graph import ops
from netc.graph.precision import Grid, integer_weights


def test_fake_quantize_gives_the_nearest_number_that_a_byte_stands_for():
    rounded = ops.fake_quantize([-9, -0.3, 0, 0.25, 0.75, 200], scale=0.5, zero_point=4)
    assert rounded.array.tolist() == [-2, -0.5, 0, 0, 1, 125.5]


@given(st.floats(-1e4, 1e4), st.floats(1e-3, 1e4), st.booleans())
def test_a_grid_is_within_half_a_step_of_all_its_range(low, width, symmetric):
    grid, x = Grid.over(low, low + width, symmetric), ops.as_value(np.linspace(low, low + width, 99))
    assert 0 <= grid.zero_point <= 255
    assert np.abs(grid.round(x).array - x.array).max() <= 0.501 * grid.scale


@pytest.mark.parametrize("shape", [(5, 8, 3, 3), (5, 3, 3, 3), (5, 1, 5, 5), (5, 64), (5, 7)])
def test_no_pair_of_weights_can_saturate_a_16_bit_sum(shape):
    w = np.random.default_rng(0).uniform(-0.2, 1, shape).astype(np.float32)
    w[2] = 0

    integers, scales = integer_weights(w)

    in_order = np.moveaxis(integers, 1, -1).reshape(5, -1).astype(int)  # Channels are innermost.
    assert 255 * np.abs(in_order[:, :-1:2] + in_order[:, 1::2]).max() < 2**15
    assert (np.abs(integers.T * scales - w.T) <= 0.501 * scales).all()
    assert np.abs(integers).max() >= 63
