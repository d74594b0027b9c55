"""Run a model, or a compiled .onnx or .so, on arrays from a NumPy file."""

from argparse import ArgumentParser, Namespace

from netc.cli.common import model_files, options
from netc.cli.common.arrays import read_arrays, write_arrays
from netc.cli.common.terminal import printable


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser, ", or a compiled .onnx or .so")
    help = "an .npz with an array for each input, or an .npy; the net takes their batch and size"
    parser.add_argument("-i", "--input", required=True, metavar="IN", help=help)
    parser.add_argument("-o", "--output", metavar="OUT", help="the .npz to write (default: print a summary)")
    options.add_backend(parser)
    parser.set_defaults(device=None)  # A .so has its own.


def run(args: Namespace) -> None:
    if model_files.is_compiled(args.model):
        module = options.load_compiled(args)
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
