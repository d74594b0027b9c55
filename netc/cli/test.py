"""Score trained weights on a data set."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING

from netc.cli.common import darknet, darknet_scores, devices, model_files, options, plugins, training
from netc.cli.common.arguments import add_flag, positive
from netc.cli.common.terminal import printable, say
from netc.errors import Error, Location, check_choice
from netc.files import writing

if TYPE_CHECKING:
    from netc.graph import Array


def configure(parser: ArgumentParser) -> None:
    parser.usage = "netc test JOB [-o REPORT] [options]\n"
    parser.usage += "       netc test DATA CFG WEIGHTS [-o REPORT] [options]\n"
    parser.usage += "       netc test MODEL [-w WEIGHTS] [--iterations N] [options]"
    parser.add_argument("files", nargs="*", metavar="FILE", help="JOB, DATA CFG WEIGHTS, or a Caffe net")
    help = "an .html file for a detector's curves, confusion matrix and worst pictures"
    parser.add_argument("-o", "--output", metavar="REPORT", help=help)
    parser.add_argument("--split", choices=("train", "valid", "test"), help="the list (default: valid)")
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
    help = "for an SSD's mAP: Integral (the default), MaxIntegral, 11point or 101point"
    add_flag(group, "ap_version", default="Integral", metavar="NAME", help=help)
    options.add_state(group)
    darknet.add_options(parser, trains=False, scoring=True)
    parser.set_defaults(shape=[], blob=None, phase="test")


def run(args: Namespace) -> None:
    files = [args.model, *args.files] if args.model else args.files
    if not args.model and (len(files) > 2 or any(map(darknet.is_cfg, files[1:]))):
        data, cfg, weights = darknet.files(args, "DATA CFG [WEIGHTS]")
        return _test_darknet(args, data, cfg, weights or args.weights)
    if len(files) not in (1, 2) or darknet.is_cfg(files[0]):
        cause = "test takes a job, Darknet's DATA CFG WEIGHTS, or a Caffe net"
        raise Error(cause, remedy="See netc test --help.")
    if files[1:] and args.weights:
        raise Error(f'there are two files of weights, "{files[1]}" and "{args.weights}"', remedy="Give one.")
    args.model, args.weights = files[0], args.weights or (files[1] if files[1:] else None)
    if model_files.job_at(args.model):
        return _test_darknet(args, args.model, *model_files.resolve(args.model, args.weights))
    darknet.refuse_other_flags(args, "a Caffe net", "stage level iterations json ap_version")
    if args.output or args.split:
        raise Error("-o and --split are for Darknet's data sets, and this is a Caffe net")
    return _test_caffe(args)


def _test_darknet(args: Namespace, data: str, cfg: str, weights: str | None) -> None:
    evaluator, net = darknet.load(args, data, cfg, weights)
    evaluator.split = args.split
    if args.output:
        _check_report(args.output, evaluator.detects)
    if not evaluator.detects:
        return darknet_scores.report(args, evaluator, net)
    assessment = darknet_scores.assess(args, evaluator, net)
    scores, title = assessment.scores, f"{model_files.files_of(net)[-1]} on {evaluator.listing.file}"
    # Scripts that give Darknet's files look for Darknet's words, and at the end.
    last = [] if model_files.job_at(data) else ["", *darknet_scores.darknets_lines(scores)]
    darknet_scores.show(args, evaluator, scores, [title, *darknet_scores.table_lines(scores), *last])
    if args.output:
        from netc.report.scores import page

        with writing(args.output) as file:
            file.write(page(assessment, title).encode(errors="replace"))
        say(f"Wrote {args.output}")
    return None


def _check_report(path: str, detects: bool) -> None:
    if not detects:
        raise Error("the report is for detectors, and this net is a classifier", remedy="Leave out -o.")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise Error("the report is a web page", Location(path), "End its name in .html.")
    if not Path(path).parent.is_dir():
        raise Error("there is no folder for this file", Location(path))


def _test_caffe(args: Namespace) -> None:
    from netc.eager import python_class
    from netc.train import Engine
    from netc.train.caffe import Scorer, describe
    from netc.train.caffe.scoring import AP_VERSIONS
    from netc.train.caffe.trainees import EagerScorer
    from netc.train.log import log
    from netc.train.lowering import OBJECTIVE

    check_choice("ap_version", args.ap_version, AP_VERSIONS)
    net = options.load(args, need_weights=True).with_losses()
    engine = Engine(devices.target(args, args.iterations))
    if any(map(python_class, net.proto.layer)):
        scorer: Scorer = EagerScorer(net.model, engine)
        scorer.net.lowered.refuse_untrained()
    else:
        scorer = Scorer(net.model, engine, lambda shapes, seed: net.lower(shapes, seed=seed))
    scorer.net.check_labels()

    def logged() -> Iterator[dict[str, "Array"]]:
        for number, outputs in enumerate(scorer.batches(args.iterations)):
            for line in describe({name: outputs[name] for name in outputs.keys() - scorer.evaluations}, {}):
                log.info("Batch %d, %s", number, line)
            yield outputs

    with training.logging_to_stderr(glog=True):
        log.info("Running for %d iterations.", args.iterations)
        means = scorer.mean(logged(), args.ap_version)
        lines = [f"Loss: {means.pop(OBJECTIVE):g}", *describe(means, scorer.net.lowered.loss_weights)]
        for line in lines:
            log.info("%s", line)
    if args.json:
        numbers = {name: [x if isfinite(x) else None for x in means[name].ravel().tolist()] for name in means}
        print(json.dumps({name: each[0] if len(each) == 1 else each for name, each in numbers.items()}))
    else:
        print(printable("\n".join(lines)))
