"""Opening a model or its weights, and naming the things that people give in their place."""

import codecs
import re
from contextlib import suppress

from netc.errors import Error, Location
from netc.files import AnyPath, Contents
from netc.ir import Source

MAX_MODEL_BYTES = 16 << 20
MAX_WEIGHTS_BYTES = 2 << 30

_CONTROL = r"[\x00-\x08]"  # No text has these, and any binary file has them early.
_SWAPPED = "The model (.cfg or .prototxt) comes first, and then its weights."
_IMPOSTORS = [
    (rb"\Z", "empty", "Download or copy it again."),
    (rb"version https://git-lfs", "a Git LFS pointer", 'Fetch the real file with "git lfs pull".'),
    (rb"(?i)\s*<(!doctype|html|head|\?xml)", "a web page", "Download the raw file, not the page about it."),
    (rb"PK\x03\x04", "a zip archive", "Unpack it. If it is a PyTorch checkpoint, netc cannot read it."),
    (rb"\x1f\x8b\x08", "compressed with gzip", "Unpack it."),
]


def model_source(given: AnyPath | Contents) -> Source:
    """The text of a cfg, a prototxt or a solver."""
    source = _genuine(Source.read(given, MAX_MODEL_BYTES, "model", _SWAPPED))
    with suppress(Error):
        if not re.search(_CONTROL, source.text[:4096]):
            return source
    raise Error("this is a binary file, not the text of a model", Location(source.name), _SWAPPED)


def weights_source(given: AnyPath | Contents) -> Source:
    source = _genuine(Source.read(given, MAX_WEIGHTS_BYTES, "weights file"))
    if not re.search(_CONTROL.encode(), source.data[:4096]):
        raise Error("this is a text file, not weights", Location(source.name), _SWAPPED)
    return source


def _genuine(source: Source) -> Source:
    head = source.data[:4096].removeprefix(codecs.BOM_UTF8)
    for pattern, what, remedy in _IMPOSTORS:
        if re.match(pattern, head):
            raise Error(f"this file is {what}", Location(source.name), remedy)
    return source
