"""Print the classes that a net finds most likely for pictures."""

from argparse import ArgumentParser, Namespace

from netc.classify import Classifier, ranking
from netc.cli.common import pictures
from netc.cli.common.arguments import positive
from netc.cli.common.terminal import printable
from netc.errors import Error, Errors


def configure(parser: ArgumentParser) -> None:
    pictures.configure(parser)
    parser.add_argument(
        "--top", type=positive, default=5, metavar="K", help="how many classes to print (default: 5)"
    )


def run(args: Namespace) -> None:
    net, files = pictures.load(args)
    classifier = Classifier(net, **pictures.compile_options(args, net, files))
    names = pictures.class_names(args, classifier.classes)

    faults: list[Error] = []
    results = (
        (frame, [(int(i), names[i], float(scores[i])) for i in ranking(scores)[: args.top]])
        for frame, scores in classifier.stream(pictures.frames(files, faults))
    )
    if args.json:
        pictures.print_json(frame.record(*entry) for frame, best in results for entry in best)
    else:
        for frame, best in results:
            print(printable("\n".join([f"{frame}:", *(f"  {score:.4f}  {name}" for _, name, score in best)])))
    if faults:
        raise Errors(faults)
