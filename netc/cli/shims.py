"""Make caffe, darknet, convert_imageset and the rest work as commands, so that old shell scripts run."""

import os
import shlex
import sys
import sysconfig
from argparse import ArgumentParser, Namespace
from pathlib import Path

from netc.cli.common.terminal import say
from netc.cli.common.tools import TOOLS
from netc.errors import Error, Location, check_choice, refuse
from netc.files import make_folder, reading, writing

_MARK = "Written by netc shims."


def configure(parser: ArgumentParser) -> None:
    help = "where a script looks for them, such as build/tools (default: beside the netc command)"
    parser.add_argument("folder", nargs="?", metavar="FOLDER", type=Path, help=help)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"only these, of {', '.join(TOOLS)}")


def run(args: Namespace) -> None:
    folder, names = args.folder or Path(sysconfig.get_path("scripts")), args.names or [*TOOLS]
    for name in names:
        check_choice("program", name, TOOLS)
    shims = {folder / file: text for name in names for file, text in _shims(name).items()}
    remedy = "Move it, choose another folder, or name only the other programs."
    foreign = (path for path in shims if os.path.lexists(path) and not _is_shim(path))
    refuse(Error("this exists, and netc did not write it", Location(str(path)), remedy) for path in foreign)
    make_folder(folder)
    for path, text in shims.items():
        with writing(path) as file:
            file.write(os.fsencode(text))
        mode = path.stat().st_mode
        path.chmod(mode | (mode & 0o444) >> 2)  # Whoever may read it may run it.
    say(f"Wrote {', '.join(names)} in {folder}")


def _shims(name: str) -> dict[str, str]:
    """By the names of their files. With -P, Python imports nothing from the folder that a script works in."""
    arguments = f"-P -m netc tool {name}"
    if sys.platform == "win32":
        python = sys.executable.replace("%", "%%")
        return {f"{name}.cmd": f'@rem {_MARK}\r\n@"{python}" {arguments} %*\r\n'}
    # Caffe's Makefile gives each of its programs both names.
    files = [name] if name == "darknet" else [name, f"{name}.bin"]
    return dict.fromkeys(
        files, f'#!/bin/sh\n# {_MARK}\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n'
    )


def _is_shim(path: Path) -> bool:
    if not path.is_file():
        return False
    with reading(path) as file:
        return _MARK.encode() in file.read(64)
