"""The list of a net's classes."""

from netc.errors import Error, Location, warn
from netc.files import AnyPath
from netc.ir import Source

LARGEST_FILE = 16 << 20


def read_names(path: AnyPath, classes: int = 0, for_paths: bool = False) -> list[str]:
    """The classes' names, one a line. Blank lines count only if there are too few names without them.

    Bytes that are not UTF-8 become question marks, unless the names are `for_paths`, which may hold any.
    """
    source = Source.read(path, LARGEST_FILE, "list of names")
    written = {}
    for line, where in source.lines():
        raw = line.strip()
        written[where.line] = name = raw if for_paths else raw.encode(errors="replace").decode()
        if name != raw:
            warn(f'this name is not UTF-8, and becomes "{name}"', Location(where.file, where.line))
    names, lines = list(written.values()), range(1, max(written, default=0) + 1)
    if len(lines) < classes:
        cause = f"this has {len(names)} names, but the net has {classes} classes"
        raise Error(cause, Location(source.name), "Give the list that the net was trained with.")
    return names if len(names) >= classes else [written.get(number, "") for number in lines]
