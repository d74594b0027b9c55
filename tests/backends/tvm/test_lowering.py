"""Fusion, views and the arena, on graphs that tangle them."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from netc.backends import tvm
from netc.graph import Graph, Window, ops
from netc.graph.autodiff import backward
from netc.graph.evaluate import evaluate
from tests.backends.tvm.machines import machines, plan
from tests.backends.tvm.test_kernels import check, noise


def grow(draw, values):
    """One more map, from those so far."""
    x = draw(st.sampled_from(values[-4:]))
    n, c, h, w = x.shape
    axis = draw(st.integers(0, 3))
    others = [y for y in values if ops.with_size(y.shape, axis) == ops.with_size(x.shape, axis)]
    other, twin = (
        draw(st.sampled_from(others)),
        draw(st.sampled_from([y for y in values if y.shape == x.shape])),
    )
    filters, start = draw(st.sampled_from([c, 5, 16])), draw(st.integers(0, x.shape[axis] - 1))
    margin = ops.with_size((0,) * 4, axis, 1)
    choices = [
        lambda: ops.conv(x, ops.as_value(noise(filters, c, 3, 3) / c), window=Window.of((3, 3), 1, 1)),
        lambda: ops.conv(x, ops.as_value(noise(filters, c, 1, 1) / c), window=Window.of((1, 1))),
        lambda: ops.max_pool(x, window=Window.of((2, 2), 2, 0, 1)),
        lambda: ops.average_pool(x, window=Window.of((3, 3), 1, 1)),
        lambda: ops.relu(x + noise(c, 1, 1), slope=0.1),
        lambda: x * ops.sigmoid(twin),
        lambda: x + twin,
        lambda: x * noise(c, 1, 1) - ops.reduce_mean(x * noise(c, 1, 1) * twin, axes=(0, 2, 3)) + 1,
        lambda: ops.concat(x, other, axis=axis),
        lambda: ops.concat(other, x, other, axis=axis),
        lambda: ops.slice(x, axis=axis, start=start, length=(x.shape[axis] - start + 1) // 2, step=2),
        lambda: ops.pad(x, before=margin, after=margin, fill=float(start % 2)),
        lambda: x.transpose(*draw(st.permutations(range(4)))),
        lambda: x.reshape(*draw(st.permutations([n, c, h * w, 1]))),
        lambda: ops.upsample(x, factors=(1, 1, 2, 1)),
        lambda: ops.softmax(x, axis=axis),
        lambda: ops.host(x, function=np.negative, shape=x.shape),
    ]
    y = draw(st.sampled_from(choices))()
    return y if y.size < 40_000 else x


@settings(max_examples=60)
@given(st.data(), machines)
def test_any_tangle_of_maps(data, machine):
    values = [ops.input(name="x", shape=(2, 18, 7, 6))]
    for _ in range(12):
        values.append(grow(data.draw, values))
    outputs = [values[-1], *data.draw(st.lists(st.sampled_from(values), max_size=2))]
    check(Graph({"x": values[0]}, {f"y{i}": y for i, y in enumerate(outputs)}), *machine)


def steps_of(graph):
    executable = plan(graph)
    return executable, [type(step.work).__name__ for step in executable.steps[executable.layout.setup :]]


def pointwise(x, filters):
    return ops.conv(x, ops.as_value(noise(filters, x.shape[1], 1, 1)), window=Window.of((1, 1)))


def test_bias_activation_shortcut_and_route_cost_no_kernel():
    x = ops.input(name="x", shape=(1, 8, 8, 32))
    a = pointwise(x.transpose(0, 3, 1, 2), 32)
    b = ops.relu(pointwise(a, 32) + noise(32, 1, 1)) + a
    y = pointwise(ops.concat(a, b, axis=1), 16).transpose(0, 2, 3, 1)

    assert steps_of(Graph({"x": x}, {"y": y}))[1] == ["Product"] * 3


def test_a_long_chain_needs_room_for_two_maps():
    y = x = ops.input(name="x", shape=(1, 16, 64, 64))
    for _ in range(30):
        y = ops.relu(pointwise(y, 16))

    executable, _ = steps_of(Graph({"x": x}, {"y": y}))

    assert 2 * x.size <= executable.layout.arena < 2.2 * x.size


def test_batch_norm_and_its_gradient_take_four_sums_and_store_no_map_between():
    x, dy = (ops.input(name=name, shape=(4, 16, 8, 8)) for name in ("x", "dy"))
    scale, shift = (ops.variable(array=noise(16, 1, 1)) for _ in range(2))
    mean = ops.reduce_mean(x, axes=(0, 2, 3))
    centred = x - ops.stop_gradient(mean)
    y = (x - mean) * (1 / ops.sqrt(ops.reduce_mean(centred * centred, axes=(0, 2, 3)))) * scale + shift
    dx, dscale, dshift = backward({y: dy}, [x, scale, shift]).values()
    graph = Graph({"x": x, "dy": dy}, {"y": y, "dx": dx, "dscale": dscale, "dshift": dshift})

    executable, steps = steps_of(graph)

    assert steps.count("Reduce") == 4
    assert executable.layout.arena < x.size
    check(graph)


def test_an_update_does_not_overwrite_what_it_still_has_to_read():
    def graph():
        a, b = (ops.variable(array=noise(20, 20)) for _ in range(2))
        return Graph({}, {}, {a: a.transpose(1, 0) + a, b: ops.tanh(a @ b) + b})

    expected, actual = graph(), graph()
    program = tvm.build(actual)
    for _ in range(2):
        evaluate(expected, {})
        program.run({})

    for variable, reference in zip(actual.updates, expected.updates, strict=True):
        np.testing.assert_allclose(variable.array, reference.array, atol=1e-4)


def test_a_batch_of_large_maps_goes_item_by_item_on_one_copy_of_the_weights():
    def graph(batch):
        x = ops.input(name="x", shape=(batch, 3, 64, 66))
        early = ops.relu(ops.conv(x, ops.as_value(noise(48, 3, 3, 3)), window=Window.of((3, 3), 1, 1)))
        late = pointwise(ops.max_pool(pointwise(early, 48) + early, window=Window.of((4, 4), 4)), 5)
        return Graph({"x": x}, {"late": late, "mean": ops.reduce_mean(early, axes=(0, 2, 3))})

    (one, _), (six, steps) = steps_of(graph(1)), steps_of(graph(6))

    assert steps.count("Product") == 6 * 2 + 1
    assert six.layout.setup == one.layout.setup
    check(graph(6), threads=2)
