"""Printing to the terminal."""

import re
import sys


def say(message: object) -> None:
    """Tell the user something that is not a result."""
    print(printable(str(message)), file=sys.stderr)


def print_wide(*tables: object) -> None:
    """Print rich's tables, so wide that no name is cut short. Their text is never taken for markup."""
    from rich.console import Console

    Console(width=1000, markup=False, emoji=False, highlight=False).print(*tables)


def printable(text: str) -> str:
    """Without control characters, so that text from a user's file cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)
