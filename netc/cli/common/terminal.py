"""Printing to the terminal."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def say(message: object) -> None:
    """Tell the user something that is not a result."""
    print(printable(str(message)), file=sys.stderr)


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


@contextmanager
def showing_log(
    name: str, level: int = logging.INFO, form: logging.Formatter | None = None
) -> Iterator[None]:
    """Say the lines of one logger, without those of its children."""
    log, handler = logging.getLogger(name), _Lines()
    handler.setFormatter(form)
    handler.addFilter(lambda record: record.name == name)
    earlier = log.level
    log.addHandler(handler)
    log.setLevel(level)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(earlier)


def print_wide(*tables: object) -> None:
    """Print rich's tables, so wide that no name is cut short. Their text is never taken for markup."""
    from rich.console import Console

    Console(width=1000, markup=False, emoji=False, highlight=False).print(*tables)


def printable(text: str) -> str:
    """Without control characters, so that text from a user's file cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)
