"""Score trained weights on a data set."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from math import isfinite
from typing import TYPE_CHECKING

from netc.cli.common import darknet, darknet_scores, devices, options, plugins, training
from netc.cli.common.arguments import add_flag, positive
from netc.cli.common.terminal import printable
from netc.errors import Error

if TYPE_CHECKING:
    from netc.graph import Array


def configure(parser: ArgumentParser) -> None:
    parser.usage = "netc test MODEL [-w WEIGHTS] [--iterations N] [options]\n"
    parser.usage += "       netc test DATA CFG WEIGHTS [options]"
    parser.add_argument("files", nargs="*", metavar="FILE", help="a Caffe net, or DATA CFG WEIGHTS")
    parser.add_argument("--json", action="store_true", help="print the results as one object")
    devices.add_engine(parser)
    plugins.add_plugin(parser)
    group = parser.add_argument_group("Caffe")
    add_flag(group, "model", help="MODEL, as Caffe's own command line gives it")
    group.add_argument(
        "-w", "--weights", "-weights", help="default: the weights beside MODEL that have its name"
    )
    add_flag(
        group, "iterations", type=positive, default=50, metavar="N", help="batches to average (default: 50)"
    )
    options.add_state(group)
    darknet.add_options(parser, trains=False, scoring=True)
    parser.set_defaults(shape=[], blob=None, phase="test")


def run(args: Namespace) -> None:
    files = [args.model, *args.files] if args.model else args.files
    if not args.model and (len(files) > 2 or any(map(darknet.is_cfg, files[1:]))):
        data, cfg, weights = darknet.files(args, "DATA CFG [WEIGHTS]")
        return darknet_scores.report(args, *darknet.load(args, data, cfg, weights or args.weights))
    if len(files) not in (1, 2) or darknet.is_cfg(files[0]):
        raise Error("test takes a Caffe net, or Darknet's DATA CFG WEIGHTS", remedy="See netc test --help.")
    if files[1:] and args.weights:
        raise Error(f'there are two files of weights, "{files[1]}" and "{args.weights}"', remedy="Give one.")
    darknet.refuse_other_flags(args, "a Caffe net", "stage level iterations json")
    args.model, args.weights = files[0], args.weights or (files[1] if files[1:] else None)
    return _test_caffe(args)


def _test_caffe(args: Namespace) -> None:
    from netc.train import Engine
    from netc.train.caffe import Scorer, describe
    from netc.train.log import log
    from netc.train.lowering import OBJECTIVE

    net = options.load(args, need_weights=True)
    engine = Engine(devices.target(args, args.iterations))
    scorer = Scorer(net.model, engine, lambda shapes, seed: net.lower(shapes, seed=seed))
    scorer.net.check_labels()

    def logged() -> Iterator[dict[str, "Array"]]:
        for number, outputs in enumerate(scorer.batches(args.iterations)):
            for line in describe(outputs, {}):
                log.info("Batch %d, %s", number, line)
            yield outputs

    with training.logging_to_stderr(glog=True):
        log.info("Running for %d iterations.", args.iterations)
        means = scorer.mean(logged())
        lines = [f"Loss: {means.pop(OBJECTIVE):g}", *describe(means, scorer.net.lowered.loss_weights)]
        for line in lines:
            log.info("%s", line)
    if args.json:
        numbers = {name: [x if isfinite(x) else None for x in means[name].ravel().tolist()] for name in means}
        print(json.dumps({name: each[0] if len(each) == 1 else each for name, each in numbers.items()}))
    else:
        print(printable("\n".join(lines)))
