"""The fast inner product loses no more digits than a plain one, whatever the scales of its operands."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netc.backends import tvm
from netc.graph import Graph, Window, ops
from netc.graph.evaluate import evaluate
from tests.backends.tvm.checking import check
from tests.backends.tvm.graphs import noise
from tests.backends.tvm.machines import plan


def convolve(array, w, threads=2, stride=1):
    """Whether the kernel pairs its terms, its result, and NumPy's in float64."""
    x = ops.input(name="x", shape=array.shape)
    window = Window.of(w.shape[2:], stride, w.shape[2] // 2)
    graph = Graph({"x": x}, {"y": ops.conv(x, ops.as_value(w), window=window)})
    executable = plan(graph, "avx512-zen", threads)
    paired = any(getattr(step.work, "fip", None) for step in executable.steps)
    with np.errstate(invalid="ignore"):
        expected = evaluate(graph, {"x": array.astype(float)})["y"]
    return paired, tvm.start(executable).run({"x": array})["y"], expected


def decades(count, spread, seed):
    return (10 ** np.random.default_rng(seed).uniform(-spread, spread, count)).astype(np.float32)


def rms(array, axis):
    return np.sqrt(np.mean(array**2, axis, keepdims=True))


@settings(max_examples=8)
@given(st.integers(130, 400), st.integers(250, 400), st.sampled_from([1, 2]), st.sampled_from([1, 3]))
def test_any_depth_is_as_precise_as_a_plain_sum(channels, filters, stride, threads):
    x, w = np.maximum(noise(2, channels, 19, 22), 0), noise(filters, channels, 1, 1)

    paired, y, expected = convolve(x, w, threads=threads, stride=stride)

    assert paired
    assert np.max(abs(y - expected) / rms(expected, 1)) < 5e-6


@pytest.mark.parametrize(("kernel", "tolerance"), [(1, 1e-5), (3, 2e-4)])
@pytest.mark.parametrize("scale", [1e-20, 1.0, 1e20])
def test_each_item_channel_and_filter_may_have_a_scale_of_its_own(kernel, tolerance, scale):
    channels = decades(200, 4, seed=1)[:, None, None]
    items, filters = decades(3, 4, seed=2), decades(260, 4, seed=3)
    x = np.maximum(noise(3, 200, 24, 24), 0) * channels * (items * np.float32(scale))[:, None, None, None]
    w = noise(260, 200, kernel, kernel) / channels * filters[:, None, None, None]

    paired, y, expected = convolve(x, w)

    assert paired
    assert np.max(abs(y - expected) / rms(expected, (2, 3))) < tolerance


def test_blank_pixels_and_dead_filters_give_zeros_and_dead_channels_count_for_nothing():
    x, w = noise(1, 200, 20, 20), noise(260, 200, 1, 1)
    x[:, 7], w[:, 7], w[5], x[:, :, 3] = 1e12, 0, 0, 0

    paired, y, expected = convolve(x, w)

    assert paired
    assert not y[:, 5].any()
    assert not y[:, :, 3].any()
    np.testing.assert_allclose(y, expected, atol=1e-4)


def test_a_nan_stays_in_its_pixel():
    x = noise(1, 200, 20, 20)
    x[0, 199, 4, 4] = np.nan

    paired, y, expected = convolve(x, noise(260, 200, 1, 1))

    assert paired
    np.testing.assert_allclose(y, expected, atol=1e-4)


def test_sparse_weights_hide_large_channels_exactly():
    x = noise(1, 256, 20, 20) * decades(256, 8, seed=1)[:, None, None]

    _, y, _ = convolve(x, np.eye(256, dtype=np.float32)[::-1, :, None, None])

    np.testing.assert_array_equal(y, x[:, ::-1])


def test_one_sparse_filter_among_dense_ones_keeps_its_digits():
    x, w = noise(1, 200, 20, 20), noise(260, 200, 1, 1)
    x[:, 100:] *= 1e6
    w[3, 100:] = 0

    _, y, expected = convolve(x, w)

    np.testing.assert_allclose(y[:, 3], expected[:, 3], atol=1e-4)


@pytest.mark.parametrize("bad", [np.inf, np.nan])
def test_a_weight_that_is_not_finite_spoils_only_its_filter(bad):
    w = noise(260, 200, 1, 1)
    w[9, 9] = bad

    _, y, expected = convolve(noise(1, 200, 20, 20), w)

    np.testing.assert_allclose(y, expected, atol=1e-4)


def test_a_pointwise_layer_that_reads_its_border():
    x, w = ops.input(name="x", shape=(1, 200, 20, 20)), ops.as_value(noise(260, 200, 1, 1))
    check(Graph({"x": x}, {"y": ops.conv(x, w, window=Window.of((1, 1), 1, 1))}), "avx512-zen")
