"""The files that Darknet's commands write under names of their own, such as anchors.txt."""

import re
from pathlib import Path

from netc.errors import Error, Location
from netc.files import AnyPath, reading

_ENOUGH_TO_TELL = 1 << 20


def check_replaceable(path: AnyPath, form: str) -> None:
    """Refuse to replace a file unless it starts with the pattern `form`, as the command's own output does."""
    if Path(path).is_file():
        with reading(path) as file:
            start = file.read(_ENOUGH_TO_TELL)
        if not re.match(form.encode(), start):
            cause = "this file would be replaced, but it is not what this command writes"
            raise Error(cause, Location(str(path)), "Move it away, or pass --overwrite.")
