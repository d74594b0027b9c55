"""Darknet's classifier commands: train, predict and valid."""

from argparse import ArgumentParser, Namespace

from netc.cli import _darknet, _training, printable

_MODES = {"train": "DATA CFG [WEIGHTS]", "predict": "DATA CFG WEIGHTS [IMAGE]", "valid": "DATA CFG WEIGHTS"}


def configure(parser: ArgumentParser) -> None:
    _darknet.configure(parser, _MODES)


def run(args: Namespace) -> None:
    from netc import pictures
    from netc.classify import Classifier
    from netc.train.darknet.scoring import on

    files = _darknet.files(args, _MODES[args.mode])
    if args.mode == "train":
        _darknet.train(args, *files)
        return
    exam, net = _darknet.load(args, *files[:3])
    _darknet.expect(exam, net, detector=False)
    if args.mode == "valid":
        _darknet.test(args, exam, net)
        return
    classifier = Classifier(net, **on(_training.engine(args, long_job=False)))
    for path in _darknet.picture_paths(files[3]):
        scores = classifier(pictures.read(path))
        best = (-scores).argsort(kind="stable")[: args.top or exam.data.keys.count("top")]
        print(
            printable("\n".join([f"{path}:", *(f"{exam.names[i]}: {scores[i]:f}" for i in best)])), flush=True
        )
