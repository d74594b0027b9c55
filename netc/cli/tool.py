"""Run a command line of Caffe's or Darknet's as it is, such as: netc tool caffe train -solver S."""

from argparse import REMAINDER, ArgumentParser, Namespace

from netc.cli import main
from netc.cli.common.tools import TOOLS

HAS_SUBCOMMANDS = True  # All that follows the program's name is the program's, options too.


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("program", choices=TOOLS)
    parser.add_argument("arguments", nargs=REMAINDER, metavar="ARG")


def run(args: Namespace) -> int:
    return main(TOOLS[args.program](args.arguments))
