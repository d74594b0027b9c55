"""A picture of a net, laid out by Graphviz."""

import html
import re
from collections.abc import Iterator, Sequence

from netc.errors import Error, require
from netc.net import Net
from netc.proto.schema import LayerParameter, NetStateRule, Phase
from netc.report.summary import Row, show_shape, totals

MAX_LAYERS = 5_000

_FONT = {"fontname": "Helvetica", "fontsize": 11}
_KEY = (
    "The redder a layer, the more of the arithmetic it does. A dot is a Split that the passes inserted. "
    "Dashed layers belong to another phase, level or stage. Point at a layer to see its settings."
)
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>{title}</title>
<style>
  body {{ font: 15px/1.4 Helvetica, Arial, sans-serif; margin: 2em; color: #222 }}
  svg {{ display: block; margin: auto; max-width: 100%; height: auto }}
</style>
<h1>{title}</h1>
<p>{totals}</p>
<p>{key}</p>
{svg}</html>
"""


def as_html(net: Net, rows: Sequence[Row]) -> str:
    """A page that stands alone, and has no script."""
    svg = as_svg(net, rows)
    title = html.escape(_printable(net.proto.name or next(iter(net.sources), "net")))
    return _PAGE.format(title=title, totals=totals(rows), key=_KEY, svg=svg[svg.index("<svg") :])


def as_svg(net: Net, rows: Sequence[Row]) -> str:
    if len(rows) > MAX_LAYERS:
        cause = f"this net has {len(rows):,} layers, and netc draws up to {MAX_LAYERS:,}"
        raise Error(cause, remedy="Draw a part of it with --blob.")
    written, kept = set(map(id, net.parsed.origins)), set(map(id, net.model.origins))
    absent = [Row(layer, origin) for layer, origin in net.parsed.layers if id(origin) not in kept]
    costliest = max(row.flops for row in rows) or 1

    graph = require("pygraphviz").AGraph(name="net", directed=True, strict=False, ranksep=0.2)
    graph.node_attr.update(shape="box", style="rounded,filled", color="#555555", height=0.3, **_FONT)
    graph.edge_attr.update(color="#555555", arrowsize=0.7, **_FONT)
    producers: dict[str, int] = {}
    for node, row in enumerate([*rows, *absent]):
        if node >= len(rows):
            style = {"style": "rounded,dashed", "color": "#999999", "fontcolor": "#777777"}
        elif id(row.origin) not in written:
            style = {"shape": "point", "height": "0.1", "fillcolor": "#555555"}
        else:
            heat = (row.flops / costliest) ** 0.5
            style = {"fillcolor": f"0.03 {0.6 * heat:.3f} 1" if row.layer.bottom else "#dcebfa"}
        graph.add_node(node, label=literal(*_caption(row)), tooltip=_tooltip(row), **style)
        for bottom in filter(producers.__contains__, row.layer.bottom):
            graph.add_edge(producers[bottom], node, style="solid" if node < len(rows) else "dashed")
        for top in row.layer.top:
            if node < len(rows) or top not in producers:
                producers[top] = node
    return str(graph.draw(format="svg", prog="dot"), "utf-8")


def _caption(row: Row) -> Iterator[str]:
    yield row.layer.name
    yield f"{row.layer.type}  {', '.join(map(show_shape, row.shapes))}".strip()
    if row.parameters or row.flops:
        yield f"{row.parameters:,} parameters, {row.flops / 1e9:.3g} BFLOPS"
    yield from _rules(row.layer)


def _rules(layer: LayerParameter) -> Iterator[str]:
    def show(rule: NetStateRule) -> str:
        terms = (
            Phase.Name(x) if field.name == "phase" else f"{field.name} {x}" for field, x in rule.ListFields()
        )
        return ", ".join(terms)

    yield from (f"only in {show(rule)}" for rule in layer.include)
    yield from (f"not in {show(rule)}" for rule in layer.exclude)


def _tooltip(row: Row) -> str:
    lines = [f"line {row.origin.where.line}", *str(row.layer).splitlines()[:40]]
    # Graphviz decodes a tooltip's entities, and then leaves alone what still looks like one.
    return literal(*map(html.escape, lines))


def literal(*lines: str) -> str:
    """Lines as Graphviz takes them literally: it gives meanings to backslashes, entities and <...>."""
    return "\\n".join(html.escape(_printable(line[:120])).replace("\\", "\\\\") for line in lines)


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", "\N{REPLACEMENT CHARACTER}", text)
