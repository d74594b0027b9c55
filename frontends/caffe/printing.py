"""A net as a prototxt."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby

from google.protobuf import text_encoding, text_format

from netc.ir import Model


def write_prototxt(model: Model) -> str:
    """The net's text, with the fields of plug-ins too, which its message cannot hold."""
    parts = [text_format.MessageToString(model.with_layers(()).proto, as_utf8=True)]
    for layer, origin in model.layers:
        fields = text_format.MessageToString(layer, as_utf8=True, indent=2)
        parts += ["layer {\n", fields, *_extra_lines(origin.extra, "  "), "}\n"]
    return "".join(parts)


def _extra_lines(extra: Mapping[str, list[str]], indent: str) -> Iterator[str]:
    for name, group in groupby(sorted(extra), key=lambda path: path.partition(".")[0]):
        inner = {path.partition(".")[2]: extra[path] for path in group}
        for text in inner.pop("", ()):
            bare = re.fullmatch(r"[-+]?[\d.][\w.+-]*|true|false|[A-Z_]+", text)
            value = text if bare else f'"{text_encoding.CEscape(text, as_utf8=True)}"'
            yield f"{indent}{name}: {value}\n"
        if inner:
            yield from (f"{indent}{name} {{\n", *_extra_lines(inner, indent + "  "), f"{indent}}}\n")
