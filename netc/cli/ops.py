"""Count the floating-point operations of one pass, as Darknet prints them."""

from argparse import ArgumentParser, Namespace

from netc.cli.common.darknet import weights
from netc.cli.common.darknet.work import for_one_item, operations


def configure(parser: ArgumentParser) -> None:
    weights.configure(parser)


def run(args: Namespace) -> None:
    count = operations(for_one_item(args))
    print(f"Floating Point Operations: {count}\nFloating Point Operations: {count / 1e9:.2f} Bn")
