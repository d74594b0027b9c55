"""Write Darknet weights with batch norm folded in, for the cfg without batch_normalize."""

from argparse import ArgumentParser, Namespace

from netc.cli.common.darknet import weights


def configure(parser: ArgumentParser) -> None:
    weights.configure(parser, "WEIGHTS", "OUT")


def run(args: Namespace) -> None:
    from netc.frontends.darknet.editing import denormalized

    weights.write(args, denormalized(weights.read(args, args.weights)), [args.weights])
