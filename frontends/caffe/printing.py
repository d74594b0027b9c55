"""A net as a prototxt."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from urllib.parse import quote, unquote

from google.protobuf import text_encoding, text_format

from netc.ir import Model, Preprocessing, Source

# Caffe's schema has no place for these, and Caffe refuses a field that it lacks. So they go in a comment.
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?"
_NOTE_WITHIN = 1 << 14  # Characters from the start.
_NOTE = re.compile(
    rf"^# netc input: (RGB|BGR), (stretch|letterbox|crop)(, corners aligned)?, "
    rf"times ({_NUMBER})(?: after subtracting((?: {_NUMBER})+))?(?:, mean file (\S+))?\s*?$",
    re.MULTILINE,
)


def _note(steps: Preprocessing) -> str:
    corners = ", corners aligned" * steps.align_corners
    mean = " ".join(map(str, (" after subtracting", *steps.mean))) if steps.mean else ""
    file = f", mean file {quote(steps.mean_file)}" if steps.mean_file else ""
    return f"# netc input: {steps.order}, {steps.fit}{corners}, times {steps.scale}{mean}{file}\n"


def noted_preprocessing(prototxt: Source) -> Preprocessing:
    """What `write_prototxt` noted, or else Caffe's habit."""
    if note := _NOTE.search(prototxt.text[:_NOTE_WITHIN]):
        order, fit, corners, scale, mean, file = note.groups("")
        means = tuple(map(float, mean.split()))
        return Preprocessing(order, float(scale), means, fit, bool(corners), unquote(file))  # type: ignore[arg-type]
    return Preprocessing()


def write_prototxt(model: Model) -> str:
    """The net's text, with the fields of plug-ins too, which its message cannot hold."""
    parts = [] if model.preprocessing == Preprocessing() else [_note(model.preprocessing)]
    parts.append(text_format.MessageToString(model.with_layers(()).proto, as_utf8=True))
    for layer, origin in model.layers:
        fields = text_format.MessageToString(layer, as_utf8=True, indent=2)
        parts += ["layer {\n", fields, *_extra_lines(origin.extra, "  "), "}\n"]
    return "".join(parts)


def _extra_lines(extra: Mapping[str, list[str]], indent: str) -> Iterator[str]:
    for name, group in groupby(sorted(extra), key=lambda path: path.partition(".")[0]):
        inner = {path.partition(".")[2]: extra[path] for path in group}
        for text in inner.pop("", ()):
            bare = re.fullmatch(r"[-+]?[\d.][\w.+-]*|true|false|[A-Z_]+", text)
            value = text if bare else f'"{text_encoding.CEscape(text.encode(), as_utf8=False)}"'
            yield f"{indent}{name}: {value}\n"
        if inner:
            yield from (f"{indent}{name} {{\n", *_extra_lines(inner, indent + "  "), f"{indent}}}\n")
