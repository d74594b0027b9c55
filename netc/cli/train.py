"""Train a net, from a Caffe solver or from Darknet's data file and cfg."""

from argparse import ArgumentParser, Namespace
from functools import partial

from netc.cli.common import darknet, devices, model_files, options, training
from netc.cli.common.arguments import add_flag, comma_separated
from netc.errors import Error


def configure(parser: ArgumentParser) -> None:
    parser.usage = "netc train SOLVER [--weights W | --snapshot S] [options]\n"
    parser.usage += "       netc train DATA CFG [WEIGHTS] [options]"
    parser.add_argument("files", nargs="*", metavar="FILE", help="SOLVER, or DATA CFG [WEIGHTS]")
    training.add_options(parser)
    group = parser.add_argument_group("Caffe")
    add_flag(group, "solver", help="SOLVER, as Caffe's own command line gives it")
    group.add_argument("-w", "--weights", "-weights", metavar="A,B", help="weights to fine-tune")
    add_flag(group, "snapshot", metavar="S", help="a .solverstate to resume from")
    options.add_state(group)
    darknet.add_options(parser, trains=True, scoring=False)


def run(args: Namespace) -> None:
    files = [args.solver, *args.files] if args.solver else args.files
    if len(files) > 1 and not args.solver:
        data, cfg, weights = darknet.files(args, "DATA CFG [WEIGHTS]")
        return darknet.train(args, data, cfg, weights or args.weights)
    if len(files) != 1 or model_files.name_parts(files[0])[1] in (".cfg", ".data"):
        raise Error(
            "train takes a Caffe solver, or Darknet's DATA CFG [WEIGHTS]", remedy="See netc train --help."
        )
    return _train_caffe(args, files[0])


def _train_caffe(args: Namespace, path: str) -> None:
    from netc.frontends.caffe import read_solver
    from netc.train.caffe import CaffeSolver

    followed = "stage level snapshot overwrite sigint_effect sighup_effect"
    darknet.refuse_other_flags(args, "a Caffe solver", followed)
    proto, origin = read_solver(path)
    if proto.HasField("solver_mode") and proto.solver_mode == proto.GPU:
        devices.prefer_gpu(args, proto.device_id, origin.of("solver_mode"))
    weights = comma_separated(args.weights) if args.weights else None
    keywords = {"snapshot": args.snapshot, "stages": args.stage, "level": args.level, "dialect": args.dialect}
    make = partial(CaffeSolver, path, weights, **keywords)
    training.train(args, make, glog=True)
