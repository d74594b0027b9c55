"""The list of a net's classes."""

from netc.errors import Error, Location
from netc.files import AnyPath
from netc.ir import Source

LARGEST_FILE = 16 << 20


def read_names(path: AnyPath, classes: int = 0) -> list[str]:
    """The classes' names, one a line. Blank lines count only if there are too few names without them."""
    source = Source.read(path, LARGEST_FILE, "list of names")
    if b"\0" in source.data:
        raise Error(
            "this is not a list of names: it is binary, or UTF-16", Location(source.name), "Save it as UTF-8."
        )
    lines = [line.strip() for line in source.data.decode("utf-8-sig", "replace").rstrip().splitlines()]
    names = [line for line in lines if line]
    if len(lines) < classes:
        cause = f"this has {len(names)} names, but the net has {classes} classes"
        raise Error(cause, Location(source.name), "Give the list that the net was trained with.")
    return names if len(names) >= classes else lines
