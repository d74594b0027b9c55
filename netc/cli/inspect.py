"""Show a model: a table of its layers, a picture, the net after a pass, or its graph."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from rich.table import Column, Table

from netc import passes
from netc.cli.common import options
from netc.cli.common.terminal import print_wide, printable
from netc.errors import Error, Location, warn
from netc.files import writing
from netc.frontends.caffe import write_prototxt
from netc.graph.simplify import simplify
from netc.net import Net, needed_part
from netc.report import drawing
from netc.report.summary import Row, show_shape, summarize, totals

_STAGES: dict[str, Callable[[Net], str]] = {
    "upgrade": lambda net: write_prototxt(net.parsed),
    "filter": lambda net: write_prototxt(passes.filter_net(net.parsed, net.proto.state)),
    "split": lambda net: write_prototxt(net.model),
    "lower": lambda net: f"{net.lower().graph}\n",
    "simplify": lambda net: f"{simplify(net.lower().graph)}\n",
}
_PICTURES = {".svg": drawing.as_svg, ".html": drawing.as_html}


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("-o", "--output", metavar="PICTURE", help="draw the net as .svg or .html")
    help = "print the net after a pass, as prototxt, or its graph of primitives after lower or simplify"
    instead.add_argument("--after", choices=_STAGES, help=help)


def run(args: Namespace) -> None:
    net = options.load(args)
    if args.after:
        print(printable(_STAGES[args.after](net)), end="")
    elif not args.output:
        _print_table(_rows(net))
    elif draw := _PICTURES.get(Path(args.output).suffix.lower()):
        with writing(args.output) as file:
            file.write(draw(net, _rows(net)).encode())
    else:
        raise Error(
            "cannot tell what to draw from this name", Location(args.output), "End it in .svg or .html."
        )


def _rows(net: Net) -> list[Row]:
    try:
        return summarize(net.lower(blank=True))
    except Error as error:
        # The size of a data layer's tops is in its data set. The layers are still worth seeing.
        layers = needed_part(net.model, net.outputs).layers
        if not any(
            not layer.bottom and layer.type != "Input" and at.where == error.where for layer, at in layers
        ):
            raise
        warn(f"shapes are left out: {error.cause}", error.where, error.remedy)
        return [Row(*layer) for layer in layers]


def _print_table(rows: list[Row]) -> None:
    line, parameters, flops = (Column(name, justify="right") for name in ("line", "parameters", "BFLOPS"))
    table = Table(line, "layer", "type", "tops", "shapes", parameters, flops, box=None, pad_edge=False)
    for row in rows:
        tops = "(split)" if row.layer.type == "Split" else ", ".join(row.layer.top)
        shapes = row.shapes[:1] if row.layer.type == "Split" else row.shapes
        texts = row.layer.name, row.layer.type, tops, ", ".join(map(show_shape, shapes))
        costs = f"{row.parameters:,}" if row.parameters else "", f"{row.flops / 1e9:.3f}" if row.flops else ""
        table.add_row(str(row.origin.where.line), *map(printable, texts), *costs)
    print_wide(table, totals(rows))
