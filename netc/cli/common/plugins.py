"""--plugin: Python files that add layers."""

from __future__ import annotations

import sys
import traceback
from types import ModuleType
from typing import Any

from netc import compat
from netc.errors import Error, Location
from netc.files import reading


def add_plugin(parser: Any) -> None:
    """The files run as their option is parsed, so that their layers are there for any command."""
    help = "a Python file that adds layers (may repeat)"
    parser.add_argument("--plugin", action="append", type=_run_plugin, metavar="FILE", help=help)


def _run_plugin(path: str) -> str:
    with reading(path) as file:
        code = file.read()
    module = sys.modules[f"plugin:{path}"] = ModuleType(f"plugin:{path}")
    module.__file__ = path
    compat.take_over("caffe")  # A Python layer's file starts with `import caffe`.
    try:
        exec(compile(code, path, "exec"), vars(module))
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        line = lines[-1] if lines else getattr(error, "lineno", 0)
        raise Error(
            f"this plug-in failed with {type(error).__name__}: {error}", Location(path, line or 0)
        ) from None
    return path
