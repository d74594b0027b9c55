"""netc imports its back ends, commands and optional packages by name, which PyInstaller cannot follow."""

import re
from importlib.util import find_spec
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

_DEVELOPMENT_ONLY = "netc._pyinstaller", "netc.proto.generate"
_modules = collect_submodules("netc", lambda name: not name.startswith(_DEVELOPMENT_ONLY))


def _required_by(module: str) -> list[str]:
    """The modules that a module of netc imports through `netc.errors.require`."""
    spec = find_spec(module)
    assert spec and spec.origin
    return re.findall(r'(?<![\w.])require\(\s*"([\w.]+)"', Path(spec.origin).read_text("utf-8"))


_optional = {name for module in _modules for name in _required_by(module)}

hiddenimports = _modules + sorted(name for name in _optional if find_spec(name.partition(".")[0]))
datas = collect_data_files("netc.proto", includes=["*.binpb"]) + copy_metadata("netc")
datas += collect_data_files("netc.report", includes=["*.html"])
datas += collect_data_files("netc.backends.tvm", includes=["**/*.c"])
# The command line lists its commands' files, and the cache's key is a digest of the kernels' generators.
module_collection_mode = "py"
