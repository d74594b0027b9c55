"""Darknet's classifier commands: train, predict, demo and valid."""

from argparse import ArgumentParser, Namespace

from netc.cli.common import darknet, darknet_scores
from netc.cli.common.darknet.flags import OF_A_DEMO

_MODES = {
    "train": "DATA CFG [WEIGHTS]",
    "predict": "DATA CFG WEIGHTS [IMAGE]",
    "demo": "DATA CFG WEIGHTS [VIDEO]",
    "valid": "DATA CFG WEIGHTS",
}
_FLAGS = {"predict": "top", "demo": f"top {OF_A_DEMO}"}


def configure(parser: ArgumentParser) -> None:
    darknet.configure(parser, _MODES)


def run(args: Namespace) -> None:
    files = darknet.files(args, _MODES[args.mode])
    if args.mode in _FLAGS:
        darknet.refuse_other_flags(args, f"classifier {args.mode}", _FLAGS[args.mode])
    with darknet.logged(args):
        if args.mode == "train":
            return darknet.train_as_darknet(args, *files)
        from netc.cli.common.darknet import demo, stills

        evaluator, net = darknet.load(args, *files[:3])
        darknet.expect(evaluator, net, detector=False)
        if args.mode == "valid":
            return darknet_scores.report(args, evaluator, net)
        return (demo.classify if args.mode == "demo" else stills.predict)(args, evaluator, net, files[3])
