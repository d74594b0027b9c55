"""Draw the filters of each convolution of a Darknet net, into "Layer N.jpg"."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from netc.cli.common.darknet import weights
from netc.cli.common.terminal import say
from netc.errors import Error, Location
from netc.frontends.darknet.editing import blobs_of, filter_slots
from netc.graph import Array
from netc.vision import media


def configure(parser: ArgumentParser) -> None:
    weights.configure(parser, "WEIGHTS")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier pictures of those names")


def run(args: Namespace) -> None:
    network = weights.read(args, args.weights)
    blobs, numbers = blobs_of(network), {id(section): n for n, section in enumerate(network.sections)}
    slots = {f"Layer {numbers[id(slot.section)]}.jpg": slot for slot in filter_slots(network)}
    if not slots:
        raise Error("this net has no convolution", Location(args.cfg))
    for name in slots:
        if Path(name).exists() and not args.overwrite:
            raise Error("this file would be replaced", Location(name), "Move it, or pass --overwrite.")
    for name, slot in slots.items():
        media.write_picture(name, _sheet(blobs[slot.layer][slot.index]))
    say(f"Wrote {len(slots)} pictures, from {next(iter(slots))} on")


def _sheet(filters: Array) -> Array:
    """A row for each filter, from black to white. Three channels are colours, and others lie side by side."""
    low, spread = filters.min((1, 2, 3), keepdims=True), np.ptp(filters, (1, 2, 3), keepdims=True)
    cells = np.pad(255 * (filters - low) / np.where(spread, spread, 1), [(0, 0), (0, 0), (0, 1), (0, 1)])
    count, channels, side, _ = cells.shape
    if channels == 3:
        sheet = cells.transpose(0, 2, 3, 1).reshape(count * side, side, 3)
    else:
        sheet = cells.transpose(0, 2, 1, 3).reshape(count * side, channels * side, 1).repeat(3, axis=2)
    return np.asarray(sheet[:-1, :-1], np.uint8)
