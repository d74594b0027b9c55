"""Print the classes that a net finds most likely for pictures."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from netc.classify import Classifier, ranking
from netc.cli.common import pictures, watching
from netc.cli.common.arguments import positive
from netc.errors import Error, Errors
from netc.vision.media.frame import Frame

Best = list[tuple[int, str, float]]


def configure(parser: ArgumentParser) -> None:
    pictures.configure(parser)
    parser.add_argument(
        "--top", type=positive, default=5, metavar="K", help="how many classes to print (default: 5)"
    )


def run(args: Namespace) -> None:
    net, inputs = pictures.load(args)
    classifier = Classifier(net, **pictures.compile_options(args, net, inputs))
    names, faults = pictures.class_names(args, net, classifier.classes), list[Error]()
    with (
        watching.stopping_once(),
        closing(watching.results(classifier, inputs, faults, args.drop_frames, args.duration)) as results,
        pictures.printing(args, "classes", _summary, _records) as print_result,
    ):
        for frame, scores in results:
            print_result(frame, [(int(i), names[i], float(scores[i])) for i in ranking(scores)[: args.top]])
    if faults:
        raise Errors(faults)


def _summary(frame: Frame, best: Best) -> str:
    return "\n".join([f"{frame}:", *(f"  {score:.4f}  {name}" for _, name, score in best)])


def _records(best: Best) -> list[pictures.Record]:
    return [pictures.record(*entry) for entry in best]
