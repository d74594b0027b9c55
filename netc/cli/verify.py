"""Compare a net's blobs between the back ends, or with those that the original computed."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

import numpy as np

from netc.backends import BACKENDS, ONNX_RUNTIME, TVM, Target
from netc.calibration.measures import after_selections
from netc.cli.common import calibrating, options, pictures
from netc.cli.common.arrays import read_arrays
from netc.cli.common.terminal import printable
from netc.errors import Error, Location, warn
from netc.graph import Array
from netc.net import Net, needed_part
from netc.report.comparison import Difference, compare, last_writers, relative_error, typical_error

_SHORT_TOLERANCES = {"half": 0.02, "int8": 0.5}


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    help = "an .npz of the original's blobs, by name (default: compare TVM with ONNX Runtime)"
    parser.add_argument("--against", metavar="BLOBS", help=help)
    help = (
        "an .npz or .npy of inputs (default: those in BLOBS, the first to calibrate on, or noise in [0, 1))"
    )
    parser.add_argument("-i", "--input", metavar="IN", help=help)
    help = "the largest |actual - expected| / (|expected| + rms(expected)) that passes (default: 0.001)"
    help += "; in half and int8, rms(actual - expected) / std(expected) (default: 0.02 and 0.5)"
    parser.add_argument("--tolerance", type=float, help=help)
    options.add_backend(parser)
    pictures.add_preparation(parser)


def run(args: Namespace) -> None:
    if (steps := pictures.preparation(args)) and not args.calibrate:
        raise Error(f"only the pictures of --calibrate take a {next(iter(steps))}", remedy="Leave it out.")
    net, is_short = options.load(args), args.precision in _SHORT_TOLERANCES
    tolerance = _SHORT_TOLERANCES.get(args.precision, 1e-3) if args.tolerance is None else args.tolerance
    first_input = next(iter(net.declared_inputs), "")
    dumped = read_arrays(args.against, (net.outputs or [""])[0]) if args.against else {}
    given = read_arrays(args.input, first_input) if args.input else dumped
    if args.calibrate and not given:
        given = {name: x[:1] for name, x in next(calibrating.batches(args, net)).items()}
    net = net.fitted_to(given)
    graph = net.lower(blank=True).graph
    rng = np.random.default_rng(0)
    noise = {name: rng.random(value.shape, np.float32) for name, value in graph.inputs.items()}
    inputs = given if args.input or args.against else noise | given
    writers = {blob: layer for blob, (layer, _) in last_writers(needed_part(net.model, net.outputs)).items()}
    blobs = [blob for blob, layer in writers.items() if layer.bottom or layer.type == "Parameter"]
    if is_short:
        blobs = _before_selections(net, blobs)

    def compute(target: Target, outputs: list[str]) -> dict[str, Array]:
        return replace(net, outputs=outputs).compile_for(target).run(inputs)

    if args.against:
        target, expected = options.target(args, runs=1), dumped
        blobs = _in_common(net, blobs, dumped, args.against)
    else:
        args.backend = args.backend or TVM.name
        target = options.target(args)
        blobs = [blob for blob in blobs if writers[blob].type != "Split" or blob in graph.outputs]
        other = ONNX_RUNTIME.name if is_short else next(name for name in BACKENDS if name != target.backend)
        expected = compute(Target(other, threads=args.threads), blobs)

    def check(outputs: list[str], note: str) -> None:
        measure = typical_error if is_short else relative_error
        _report(list(compare(net.model, compute(target, outputs), expected, measure)), tolerance, note)

    check(blobs, "")
    # Asking for an inner blob stops fusion there, so the net as it is deployed is another program.
    if (outputs := [blob for blob in graph.outputs if blob in blobs]) and len(outputs) < len(blobs):
        check(outputs, " (fused)")
    print(f"All {len(blobs)} blobs agree within {tolerance:g}.")


def _before_selections(net: Net, blobs: list[str]) -> list[str]:
    """In fewer bits, sorting and NMS may choose other rows, which cannot be compared one by one."""
    graph = net.lower(outputs=blobs, blank=True).graph
    chosen = after_selections(graph)
    return [blob for blob in blobs if graph.outputs[blob] not in chosen]


def _in_common(net: Net, blobs: list[str], dumped: dict[str, Array], path: str) -> list[str]:
    known = last_writers(net.model)
    common = [blob for blob in blobs if blob in dumped]
    if not common:
        remedy = f"Name each array after its blob, such as {', '.join(blobs[-3:])}."
        raise Error("no array here has the name of a blob that the net computes", Location(path), remedy)
    if strangers := [name for name in dumped if name not in known]:
        warn(f"the net has no blobs called {', '.join(strangers)}", Location(path))
    return common


def _report(differences: list[Difference], tolerance: float, note: str) -> None:
    for x in differences:
        print(printable(f"{'ok' if x.error <= tolerance else 'DIFFERS':8}{x.error:9.2e}  {x.blob}{note}"))
    if first := next((x for x in differences if not x.error <= tolerance), None):
        amount = f"by {first.error:.3g}" if first.error < np.inf else "in its shape, or by a NaN"
        cause = f'{first.layer.type} layer "{first.layer.name}" is the first to differ{note}'
        raise Error(f'{cause}: "{first.blob}" is off {amount}', first.origin.where)
