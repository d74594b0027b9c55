"""Fusion, views and the arena, on graphs that tangle them."""

from hypothesis import given, settings
from hypothesis import strategies as st

from netc.graph import Graph, ops
from netc.graph.autodiff import backward
from tests.backends.tvm.checking import check, check_updates_that_read_each_other
from tests.backends.tvm.graphs import grow, noise, pointwise
from tests.backends.tvm.machines import machines, steps_of


@settings(max_examples=60)
@given(st.data(), machines)
def test_any_tangle_of_maps(data, machine):
    values = [ops.input(name="x", shape=(2, 18, 7, 6))]
    for _ in range(12):
        values.append(grow(data.draw, values))
    outputs = [values[-1], *data.draw(st.lists(st.sampled_from(values), max_size=2))]
    check(Graph({"x": values[0]}, {f"y{i}": y for i, y in enumerate(outputs)}), *machine)


def test_bias_activation_shortcut_and_route_cost_no_kernel():
    x = ops.input(name="x", shape=(1, 8, 8, 32))
    a = pointwise(x.transpose(0, 3, 1, 2), 32)
    b = ops.relu(pointwise(a, 32) + noise(32, 1, 1)) + a
    y = pointwise(ops.concat(a, b, axis=1), 16).transpose(0, 2, 3, 1)

    assert steps_of(Graph({"x": x}, {"y": y}))[1] == ["Gemm", "Gemm", "NarrowGemm"]


def test_a_long_chain_needs_room_for_two_maps():
    y = x = ops.input(name="x", shape=(1, 16, 64, 64))
    for _ in range(30):
        y = ops.relu(pointwise(y, 16))

    executable, _ = steps_of(Graph({"x": x}, {"y": y}))

    assert 2 * x.size <= executable.signature.arena < 2.2 * x.size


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
    assert executable.signature.arena < x.size
    check(graph)


def test_an_update_does_not_overwrite_what_it_still_has_to_read():
    check_updates_that_read_each_other("cpu")
