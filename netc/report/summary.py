"""What each layer of a net gives and costs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from netc.graph import Dim, Shape, Value
from netc.graph.work import multiply_adds
from netc.ir import Origin
from netc.layers import Lowered, Parameter
from netc.proto.schema import LayerParameter


@dataclass(frozen=True)
class Row:
    """`parameters` counts a shared blob at its first layer. `flops` are two for each multiply-add."""

    layer: LayerParameter
    origin: Origin
    shapes: Sequence[Shape] = ()
    parameters: int = 0
    flops: int = 0


def summarize(lowered: Lowered) -> list[Row]:
    rows, counted, seen = [], set[Parameter](), set[Value]()
    for layer in lowered.layers:
        own = set(layer.parameters) - counted
        counted |= own
        parameters = sum(parameter.value.size for parameter in own)
        flops = 2 * sum(map(multiply_adds, _new_values(layer.tops, seen)))
        rows.append(Row(layer.proto, layer.origin, [top.shape for top in layer.tops], parameters, flops))
    return rows


def totals(rows: Sequence[Row]) -> str:
    if not any(row.shapes for row in rows):
        return f"{len(rows)} layers"
    parameters, flops = sum(row.parameters for row in rows), sum(row.flops for row in rows)
    return f"{len(rows)} layers, {parameters:,} parameters, {flops / 1e9:.3f} BFLOPS"


def _new_values(roots: Sequence[Value], seen: set[Value]) -> Iterator[Value]:
    pending = list(roots)
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            pending.extend(value.inputs)
            yield value


def show_shape(shape: Shape) -> str:
    """Such as "Nx3x?x?": a dynamic size shows its name, or "?" if it is worked out from others."""
    sizes = ((size.name or "?") if isinstance(size, Dim) else str(size) for size in shape)
    return "x".join(sizes) or "scalar"
