"""Run a model, or a compiled .onnx or .so, on arrays from a NumPy file."""

from argparse import ArgumentParser, Namespace

from netc.backends import backend_of
from netc.cli.common import model_files, options
from netc.cli.common.arrays import read_arrays, write_arrays
from netc.cli.common.terminal import printable
from netc.errors import Error, Location
from netc.module import load_compiled


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    help = "an .npz with an array for each input, or an .npy; the net takes their batch and size"
    parser.add_argument("-i", "--input", required=True, metavar="IN", help=help)
    parser.add_argument("-o", "--output", metavar="OUT", help="the .npz to write (default: print a summary)")
    options.add_backend(parser)
    parser.set_defaults(device=None)  # A .so has its own.


def run(args: Namespace) -> None:
    if own := backend_of(args.model):
        _refuse_idle_options(args, own.name)
        module = load_compiled(args.model, args.device, args.threads, args.precision)
        arrays, sources = read_arrays(args.input, next(iter(module.inputs), "")), [args.model]
    else:
        net = options.load(args)
        arrays = read_arrays(args.input, next(iter(net.declared_inputs), ""))
        net, sources = net.fitted_to(arrays), model_files.files_of(net)
        module = net.compile_for(options.target(args, runs=1))
    blobs = module.run(arrays)
    if args.output:
        model_files.refuse_to_overwrite(args.output, [*sources, args.input])
        write_arrays(args.output, blobs)
        return
    for name, blob in blobs.items():
        values = f": min {blob.min():.6g}, mean {blob.mean():.6g}, max {blob.max():.6g}" if blob.size else ""
        print(printable(f"{name} {list(blob.shape)}{values}"))


def _refuse_idle_options(args: Namespace, own: str) -> None:
    """Those that a compiled file has settled."""
    where = Location(args.model)
    given = [
        name
        for name in ("weights", "shape", "blob", "stage", "level", "dialect", "plugin")
        if getattr(args, name)
    ]
    if given := given + ["phase"] * (args.phase != "test"):
        raise Error(f"--{given[0]} cannot change a compiled file", where, "Give it to netc compile.")
    if args.backend not in (None, own):
        raise Error(f"this file runs on {own}, and not on {args.backend}", where, "Leave out --backend.")
