"""Print the classes that a net finds most likely for pictures."""

from argparse import ArgumentParser, Namespace

from netc.classify import Classifier, ranking
from netc.cli import _pictures, printable
from netc.cli._arguments import positive
from netc.errors import Error, Errors


def configure(parser: ArgumentParser) -> None:
    _pictures.configure(parser)
    parser.add_argument(
        "--top", type=positive, default=5, metavar="K", help="how many classes to print (default: 5)"
    )


def run(args: Namespace) -> None:
    net, files = _pictures.load(args)
    classifier = Classifier(net, **_pictures.compile_options(args, net, files))
    names = _pictures.class_names(args, classifier.classes)

    faults: list[Error] = []
    results = (
        (frame, [(int(i), names[i], float(scores[i])) for i in ranking(scores)[: args.top]])
        for frame, scores in classifier.stream(_pictures.frames(files, faults))
    )
    if args.json:
        _pictures.print_json(frame.record(*entry) for frame, best in results for entry in best)
    else:
        for frame, best in results:
            print(printable("\n".join([f"{frame}:", *(f"  {score:.4f}  {name}" for _, name, score in best)])))
    if faults:
        raise Errors(faults)
