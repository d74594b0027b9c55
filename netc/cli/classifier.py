"""Darknet's classifier commands: train, predict and valid."""

from argparse import ArgumentParser, Namespace

from netc.cli.common import darknet, darknet_scores
from netc.cli.common.terminal import printable
from netc.errors import Error, Errors

_MODES = {"train": "DATA CFG [WEIGHTS]", "predict": "DATA CFG WEIGHTS [IMAGE]", "valid": "DATA CFG WEIGHTS"}


def configure(parser: ArgumentParser) -> None:
    darknet.configure(parser, _MODES)


def run(args: Namespace) -> None:
    from netc.classify import Classifier, ranking
    from netc.cli.common.watching import frames_of

    files = darknet.files(args, _MODES[args.mode])
    if args.mode == "train":
        darknet.train(args, *files)
        return
    evaluator, net = darknet.load(args, *files[:3])
    darknet.expect(evaluator, net, detector=False)
    if args.mode == "valid":
        darknet_scores.report(args, evaluator, net)
        return
    darknet.refuse_other_flags(args, "classifier predict", "top")
    classifier, faults = Classifier(net, **darknet.predictor_keywords(args, None)), list[Error]()
    for frame in frames_of(darknet.picture_paths(files[3]), faults):
        scores = classifier(frame.picture)
        best = ranking(scores)[: args.top or evaluator.data.keys.count("top")]
        lines = [f"{frame}:", *(f"{evaluator.names[i]}: {scores[i]:f}" for i in best)]
        print(printable("\n".join(lines)), flush=True)
    if faults:
        raise Errors(faults)
