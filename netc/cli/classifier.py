"""Darknet's classifier commands: train, predict and valid."""

from argparse import ArgumentParser, Namespace

from netc.cli import _darknet, _darknet_scores, printable
from netc.errors import Error, Errors

_MODES = {"train": "DATA CFG [WEIGHTS]", "predict": "DATA CFG WEIGHTS [IMAGE]", "valid": "DATA CFG WEIGHTS"}


def configure(parser: ArgumentParser) -> None:
    _darknet.configure(parser, _MODES)


def run(args: Namespace) -> None:
    from netc.classify import Classifier, ranking
    from netc.cli._pictures import frames

    files = _darknet.files(args, _MODES[args.mode])
    if args.mode == "train":
        _darknet.train(args, *files)
        return
    evaluator, net = _darknet.load(args, *files[:3])
    _darknet.expect(evaluator, net, detector=False)
    if args.mode == "valid":
        _darknet_scores.report(args, evaluator, net)
        return
    _darknet.refuse_other_flags(args, "classifier predict", "top")
    classifier, faults = Classifier(net, **_darknet.options(args, pictures=1)), list[Error]()
    for frame, picture in frames(_darknet.picture_paths(files[3]), faults):
        scores = classifier(picture)
        best = ranking(scores)[: args.top or evaluator.data.keys.count("top")]
        lines = [f"{frame}:", *(f"{evaluator.names[i]}: {scores[i]:f}" for i in best)]
        print(printable("\n".join(lines)), flush=True)
    if faults:
        raise Errors(faults)
