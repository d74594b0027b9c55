"""A loop whose length the data decides. Only ONNX files hold one, so it is not among `ops`."""

from onnx import TensorProto, compose, helper

from netc.backends.onnx.builder import BOOL, Builder, Tensor
from netc.backends.onnx.conversion import convert
from netc.backends.onnx.emitters import emits
from netc.graph import Graph, Primitive, Shape, Value


@Primitive
def repeat(state: Value, *, body: Graph) -> Shape:
    """Apply `body` to the state, once and then for as long as it asks.

    The body has one input. Its outputs are a scalar, which is 0 to stop, and the next state.
    """
    return state.shape


@emits(repeat)
def _(b: Builder, state: Value, *, body: Graph) -> Tensor:
    graph = compose.add_prefix_graph(convert(body, b.style).proto().graph, f"{b.value.origin}/body/")
    step, going, more = (
        helper.make_tensor_value_info(f"{b.value.origin}/{name}", type, ())
        for name, type in [
            ("step", TensorProto.INT64),
            ("going", TensorProto.BOOL),
            ("more", TensorProto.BOOL),
        ]
    )
    graph.input.insert(0, going)
    graph.input.insert(0, step)
    graph.node.append(helper.make_node("Cast", [graph.output[0].name], [more.name], to=TensorProto.BOOL))
    graph.output[0].CopyFrom(more)
    return b("Loop", b.scalar(2**31 - 1), b.constant(True, BOOL), state, gives=b.real, body=graph)
