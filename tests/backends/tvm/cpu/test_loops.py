import pytest

from netc.graph import Graph, ops
from tests.backends.tvm.checking import check
from tests.backends.tvm.machines import plan


@pytest.mark.parametrize(("waits", "sweeps"), [(False, [2]), (True, [1, 1])])
def test_sums_over_one_map_share_a_sweep_unless_one_waits_for_the_other(waits, sweeps):
    x, y = (ops.input(name=name, shape=(2, 30, 20, 37)) for name in "xy")
    first = ops.reduce_sum(x, axes=(0, 1, 2))
    second = ops.reduce_sum(x * (y - first * 0.001 if waits else y), axes=(0, 1, 2))
    graph = Graph({"x": x, "y": y}, {"first": first, "second": second})

    check(graph, "avx2", 2)

    assert [
        len(step.work.bodies) for step in plan(graph, "avx2", 2).steps if hasattr(step.work, "bodies")
    ] == sweeps
