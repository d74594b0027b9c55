"""The flags of Caffe's tools: gflags' spellings, and glog's choice of where the log goes."""

import getpass
import logging
import os
import platform
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from netc.errors import Error, Location
from netc.files import make_folder

FLAGS = {
    "log_dir": str,
    "logtostderr": bool,
    "alsologtostderr": bool,
    "minloglevel": int,
    "stderrthreshold": int,
    # netc's log has no colours and no verbose lines, and is never held back.
    "colorlogtostderr": bool,
    "v": int,
    "vmodule": str,
    "logbufsecs": int,
    "logbuflevel": int,
    "stop_logging_if_full_disk": bool,
}
HELP = f"It also takes glog's flags: {', '.join(f'-{name}' for name in [*FLAGS][:5])}."

_TRUTHS = dict.fromkeys(("1", "t", "true", "y", "yes"), True) | dict.fromkeys(
    ("0", "f", "false", "n", "no"), False
)
_SEVERITIES = {logging.INFO: 0, logging.WARNING: 1, logging.ERROR: 2, logging.CRITICAL: 3}


def take(argv: Sequence[str], kinds: Mapping[str, type]) -> tuple[dict[str, Any], list[str]]:
    """The values of these flags, and the other words. A switch is -name, -noname or -name=false."""
    values, rest, words = dict[str, Any](), list[str](), iter(argv)
    for word in words:
        name, equals, text = re.findall(r"(?s)^(?:--?(\w+)(?:(=)(.*))?$)?", word)[0]
        if word == "--":
            rest += word, *words
        elif kinds.get(name.removeprefix("no")) is bool and not equals:
            values[name.removeprefix("no")] = name in kinds
        elif name in kinds:
            values[name] = _value(name, kinds[name], text if equals else next(words, None))
        else:
            rest.append(word)
    return values, rest


def _value(name: str, kind: type, text: str | None) -> Any:
    if text is None:
        raise Error(f"-{name} needs a value")
    try:
        return _TRUTHS[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        wanted = "true or false" if kind is bool else "a whole number"
        raise Error(f'-{name} takes {wanted}, and not "{text}"') from None


def from_environment() -> list[str]:
    """The flags that variables such as GLOG_minloglevel stand for."""
    return [f"--{name}={value}" for name in FLAGS if (value := os.environ.get(f"GLOG_{name}"))]


@contextmanager
def routed(flags: Mapping[str, Any]) -> Iterator[None]:
    """Send the training log where the flags say. Only a `log_dir` makes a file of it."""
    only_stderr = flags.get("logtostderr")
    threshold = 0 if only_stderr or flags.get("alsologtostderr", True) else flags.get("stderrthreshold", 2)
    with ExitStack() as stack:
        folder = None if only_stderr else flags.get("log_dir")
        file = stack.enter_context(closing(_log_file(Path(folder)))) if folder else None

        def route(record: logging.LogRecord) -> bool:
            if (severity := _SEVERITIES.get(record.levelno, 0)) < flags.get("minloglevel", 0):
                return False
            if file:
                file.handle(record)
            return bool(severity >= threshold)

        (log := logging.getLogger("netc.train")).addFilter(route)
        stack.callback(log.removeFilter, route)
        yield


def _log_file(folder: Path) -> logging.Handler:
    """Under glog's name for it, with the link caffe.INFO that leads to the latest."""
    from netc.train.log import GLOG

    user = "invalid-user"
    with suppress(OSError, KeyError):  # The system has no name for this user.
        user = getpass.getuser()
    path = folder / f"caffe.{platform.node()}.{user}.log.INFO.{time.strftime('%Y%m%d-%H%M%S')}.{os.getpid()}"
    make_folder(folder)
    try:
        handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise Error(f"cannot write the log: {error.strerror}", Location(str(folder))) from None
    handler.setFormatter(GLOG)
    with suppress(OSError):  # On Windows a link takes a privilege.
        if (link := folder / "caffe.INFO").is_symlink():
            link.unlink()
        link.symlink_to(path.name)
    return handler
