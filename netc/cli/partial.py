"""Write the weights of a cfg's first layers, as a start for training another net."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from netc.cli import _options, say
from netc.cli._darknet import positive
from netc.errors import Error, Location


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("cfg", metavar="CFG")
    parser.add_argument("weights", metavar="WEIGHTS")
    parser.add_argument("output", metavar="OUT")
    parser.add_argument(
        "count", metavar="LAYERS", type=positive, help="how many sections after [net] to keep"
    )
    parser.add_argument("--dialect", help="alexeyab or pjreddie (default: told from the files)")


def run(args: Namespace) -> None:
    from netc.frontends import darknet, model_source, weights_source

    network = darknet.load(model_source(args.cfg), weights_source(args.weights), args.dialect, partial=True)
    if args.count > len(network.sections):
        raise Error(f"this has only {len(network.sections)} layers, not {args.count}", Location(args.cfg))
    assert network.model.weights
    blobs, kept = network.model.weights.blobs, set(map(id, network.sections[: args.count]))
    slots = [slot for slot in network.slots if id(slot.section) in kept]
    for slot in slots:
        if not blobs.get(slot.layer):
            raise slot.section.error(
                f"{args.weights} has no weights for {slot.layer}", remedy="Keep fewer layers."
            )
    _options.refuse_to_overwrite(args.output, [args.cfg, args.weights])
    replace(network, slots=slots).save(args.output, blobs, seen=0)
    say(f"Wrote layers 0 to {args.count - 1} to {args.output}")
