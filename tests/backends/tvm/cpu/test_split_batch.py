"""A batch goes through the layers with large maps one item at a time."""

from netc.graph import Graph, Window, ops
from tests.backends.tvm.checking import check
from tests.backends.tvm.graphs import noise, pointwise
from tests.backends.tvm.machines import steps_of


def test_a_batch_of_large_maps_goes_item_by_item_on_one_copy_of_the_weights():
    def graph(batch):
        x = ops.input(name="x", shape=(batch, 3, 64, 66))
        early = ops.relu(ops.conv(x, ops.as_value(noise(48, 3, 3, 3)), window=Window.of((3, 3), 1, 1)))
        late = pointwise(ops.max_pool(pointwise(early, 48) + early, window=Window.of((4, 4), 4)), 5)
        return Graph({"x": x}, {"late": late, "mean": ops.reduce_mean(early, axes=(0, 2, 3))})

    (one, _), (six, steps) = steps_of(graph(1)), steps_of(graph(6))

    assert steps.count("Gemm") == 6 * 2 + 1
    assert six.signature.setup == one.signature.setup
    check(graph(6), threads=2)
