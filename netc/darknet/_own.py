"""A program's own copy of darknet.py. People edit that file, and their results depend on the edits."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from netc.errors import Location, warn


def adopt(package: ModuleType) -> None:
    """Let the program's own definitions replace netc's. They then call netc's library, through ctypes.

    Where the program keeps Darknet's whole folder, the other modules in that become submodules.
    """
    places = [Path(entry, "darknet") for entry in sys.path]
    package.__path__ = [*package.__path__, *(str(place) for place in places if place.is_dir())]
    files = (file for place in places for file in (place.with_suffix(".py"), place / "darknet.py"))
    path = next((file for file in files if file.is_file() and file.parent != Path(__file__).parent), None)
    if not (path and (spec := spec_from_file_location("darknet", path)) and spec.loader):
        return
    try:
        spec.loader.exec_module(own := module_from_spec(spec))
    except (Exception, SystemExit) as error:  # It may be Python 2, or look for the library's file.
        warn(
            f"netc's darknet.py takes the place of this one, which stops with {error!r}", Location(str(path))
        )
        return
    names = {name: value for name, value in vars(own).items() if not name.startswith("_")}
    vars(package).update(names, darknet=own, __all__=getattr(own, "__all__", [*names]))
    sys.modules["darknet.darknet"] = own
