"""Run a Caffe net on its data layers, and store some of its blobs in databases, as Caffe's tool does."""

from __future__ import annotations

import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

from netc.cli.common import devices, model_files, plugins
from netc.cli.common.arguments import comma_separated, positive
from netc.cli.common.terminal import say
from netc.errors import Error

if TYPE_CHECKING:
    from netc.backends import Target
    from netc.graph import Array
    from netc.net import Net


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("weights", metavar="WEIGHTS")
    add("model", metavar="MODEL", help="a prototxt with data layers")
    add("blobs", metavar="BLOB,...", type=comma_separated)
    add("databases", metavar="DATABASE,...", type=comma_separated, help="the folder to make for each blob")
    add("batches", metavar="BATCHES", type=positive)
    add("kind", type=str.lower, choices=("lmdb", "leveldb"))
    add("mode", nargs="?", type=str.upper, choices=("CPU", "GPU"))
    add("device_id", nargs="?", metavar="DEVICE_ID", default="0", help="the GPU's number (default: 0)")
    devices.add_engine(parser)
    plugins.add_plugin(parser)


def run(args: Namespace) -> None:
    import numpy as np

    from netc.data import databases
    from netc.data.caffe.tools import feature_records

    paths = [*map(Path, args.databases)]
    if len({path.resolve() for path in paths}) != len(args.blobs) or len(paths) != len(args.blobs):
        raise Error(f"each of the {len(args.blobs)} blob(s) needs a database of its own")
    for path in paths:
        databases.check_new(path, args.kind)
    if args.mode == "GPU":
        args.gpu = [args.device_id.removeprefix("DEVICE_ID=")]
    net = model_files.read(args.model, args.weights, need_weights=True, outputs=args.blobs)

    def spooled(spool: IO[bytes]) -> Iterator[Array]:
        spool.seek(0)
        return (np.load(spool) for _ in range(args.batches))

    # One pass gives all the blobs, which wait in files, since databases are written one at a time.
    with ExitStack() as stack:
        spools = [stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for path in paths]
        for blobs in islice(_outputs(net, devices.target(args, args.batches)), args.batches):
            for name, spool in zip(args.blobs, spools, strict=True):
                np.save(spool, blobs[name])
        for name, path, spool in zip(args.blobs, paths, spools, strict=True):
            count = databases.write(path, args.kind, feature_records(name, spooled(spool)))
            say(f"Extracted features of {count} query images for feature blob {name}")
    say("Successfully extracted the features!")


def _outputs(net: Net, target: Target) -> Iterator[dict[str, Array]]:
    """For each batch. The net is compiled again only when one more axis turns out to vary."""
    from netc.data.caffe import Feed
    from netc.net import needed_part
    from netc.shapes import widened

    feed, axes, module = Feed(needed_part(net.model, net.outputs)), dict[str, tuple[int | str, ...]](), None
    while True:
        batch = feed.next({})
        seen = {name: widened(name, axes.get(name, ()), array.shape) for name, array in batch.items()}
        if module is None or seen != axes:
            axes, module = seen, replace(net, inputs=seen).compile_for(target)
        if unfed := module.inputs.keys() - batch.keys():
            raise Error(f'nothing feeds the input "{min(unfed)}"', remedy="Give the net a data layer.")
        yield module.run(batch)
