"""Write the mean of several Darknet weights files of one net."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from netc.cli.common.darknet import weights
from netc.errors import Error, Location


def configure(parser: ArgumentParser) -> None:
    weights.configure(parser, "OUT")
    parser.add_argument("weights", metavar="WEIGHTS", nargs="+")


def run(args: Namespace) -> None:
    from netc.frontends import weights_source
    from netc.frontends.darknet.editing import averaged

    if len(args.weights) == 1 and Path(args.out).exists():
        cause = "this would be replaced by a copy of the one other file"
        raise Error(cause, Location(args.out), "The order is CFG OUT WEIGHTS...")
    first, *others = args.weights
    weights.write(args, averaged(weights.read(args, first), map(weights_source, others)), args.weights)
