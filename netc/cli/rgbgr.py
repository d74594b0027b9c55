"""Write Darknet weights that take BGR in place of RGB, or the other way round."""

from argparse import ArgumentParser, Namespace

from netc.cli.common.darknet import weights


def configure(parser: ArgumentParser) -> None:
    weights.configure(parser, "WEIGHTS", "OUT")


def run(args: Namespace) -> None:
    from netc.frontends.darknet.editing import with_red_and_blue_swapped

    weights.write(args, with_red_and_blue_swapped(weights.read(args, args.weights)), [args.weights])
