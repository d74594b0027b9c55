"""Pictures as they are decoded, on their way into a first layer."""

from netc.graph import Graph, Window, ops
from tests.backends.tvm.checking import check
from tests.backends.tvm.graphs import noise
from tests.backends.tvm.machines import plan


def test_order_mean_scale_and_padding_take_one_pass():
    pictures = ops.input(name="x", shape=(2, 9, 11, 3))
    x = (ops.take(pictures.transpose(0, 3, 1, 2), ops.as_value([1, 2, 0]), axis=1) - noise(3, 1, 1)) * 0.25
    y = ops.conv(x, ops.as_value(noise(8, 3, 3, 3)), window=Window.of((3, 3), 2, (1, 2), (0, 1)))
    graph = Graph({"x": pictures}, {"y": y.transpose(0, 2, 3, 1)})

    check(graph, "avx2")

    executable = plan(graph, "avx2")
    maps = [
        step.work.body
        for step in executable.steps[executable.signature.setup :]
        if hasattr(step.work, "body")
    ]
    assert [body.out.size for body in maps if body.operands] == [pictures.size]
