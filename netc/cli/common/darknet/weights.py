"""What the commands that rewrite a .weights file share."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from netc.cli.common import model_files
from netc.cli.common.terminal import say

if TYPE_CHECKING:
    from netc.frontends.darknet import Network


def configure(parser: ArgumentParser, *files: str) -> None:
    """The cfg, then such files as "WEIGHTS" and "OUT", and the dialect."""
    for name in "CFG", *files:
        parser.add_argument(name.lower(), metavar=name)
    parser.add_argument("--dialect", help="alexeyab or pjreddie (default: told from the files)")


def read(args: Namespace, weights: str) -> Network:
    from netc.frontends import darknet, model_source, weights_source

    return darknet.load(model_source(args.cfg), weights_source(weights), args.dialect)


def write(args: Namespace, network: Network, sources: Sequence[str]) -> None:
    assert network.model.weights
    model_files.refuse_to_overwrite(args.out, [args.cfg, *sources])
    network.save(args.out, network.model.weights.blobs, network.seen)
    say(f"Wrote {args.out}")
