"""Write the weights of a cfg's first layers, as a start for training another net."""

from argparse import ArgumentParser, Namespace
from math import prod

from netc.cli.common import model_files
from netc.cli.common.arguments import positive
from netc.cli.common.darknet import weights
from netc.cli.common.terminal import say
from netc.errors import Error, Location


def configure(parser: ArgumentParser) -> None:
    weights.configure(parser, "WEIGHTS", "OUT")
    help = "how many sections after [net] to keep"
    parser.add_argument("count", metavar="LAYERS", type=positive, help=help)


def run(args: Namespace) -> None:
    from netc.frontends import darknet, model_source, weights_source
    from netc.frontends.darknet.weights import write_first

    source = weights_source(args.weights)
    network = darknet.load(model_source(args.cfg), source, args.dialect, partial=True)
    if args.count > len(network.sections):
        raise Error(f"this has only {len(network.sections)} layers, not {args.count}", Location(args.cfg))
    assert network.model.weights
    kept, values = set(map(id, network.sections[: args.count])), 0
    for slot in (slot for slot in network.slots if id(slot.section) in kept):
        if prod(slot.stored_shape) and not network.model.weights.blobs[slot.layer]:
            cause = f"{args.weights} has no weights for {slot.layer}"
            raise slot.section.error(cause, remedy="Keep fewer layers.")
        if slot.layer in network.model.weights.not_finite:
            cause = f"{args.weights} has NaN or infinity in {slot.layer}"
            raise slot.section.error(cause, remedy="Keep fewer layers, or take an earlier backup.")
        values += prod(slot.stored_shape)

    model_files.refuse_to_overwrite(args.out, [args.cfg, args.weights])
    write_first(args.out, source, values)
    say(f"Wrote layers 0 to {args.count - 1} to {args.out}")
