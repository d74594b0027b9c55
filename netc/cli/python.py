"""Run a Python program that was written for pycaffe, darknet.py or OpenCV 4, with no line changed."""

import runpy
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from netc import compat
from netc.errors import Error, Location

HAS_SUBCOMMANDS = True  # All that follows the script is the script's, options too.


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s (SCRIPT | -m MODULE) [ARG ...]"
    parser.add_argument("-m", dest="module", nargs=REMAINDER, help="run a module, as python -m does")
    parser.add_argument("script", nargs=REMAINDER, metavar="SCRIPT", help="the script, and its arguments")


def run(args: Namespace) -> int:
    # argparse ends -m's words at a "--", and hands the rest on.
    sys.argv = [*(args.module or ()), *args.script]
    if not sys.argv:
        raise Error("there is nothing to run", remedy="Give a script, or -m MODULE.")
    program = sys.argv[0]
    if not args.module and not Path(program).exists():
        raise Error("there is no such script", Location(program))
    sys.path.insert(0, str(Path.cwd() if args.module else Path(program).resolve().parent))
    compat.install()
    try:
        if args.module:
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(program, run_name="__main__")
    except (Error, BrokenPipeError):
        raise
    except Exception as error:
        _show_as_python_does(error)
        return 1
    return 0


def _show_as_python_does(error: Exception) -> None:
    """Print the traceback from the program's first frame on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, runpy.__name__):
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)
