"""Kinds of argument that several commands take."""

from argparse import ArgumentTypeError
from typing import Any


def add_flag(parser: Any, name: str, *others: str, **options: Any) -> None:
    """An option that takes one dash, as Caffe's and Darknet's do, or two."""
    parser.add_argument(*(dashes + each for each in (name, *others) for dashes in ("--", "-")), **options)


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ArgumentTypeError(f"{text} is not 1 or more")
    return number


def fraction(text: str) -> float:
    if not 0 <= (number := float(text)) <= 1:
        raise ArgumentTypeError(f"{text} is not between 0 and 1")
    return number


def seconds(text: str) -> float:
    if not (number := float(text)) > 0:
        raise ArgumentTypeError(f"{text} is not a number of seconds above 0")
    return number


def comma_separated(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]
