"""The text of cfg and .data files, read as Darknet reads it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches

from netc.errors import Error, InputWarning, Location
from netc.files import AnyPath
from netc.ir import Source

LARGEST_FILE = 4 << 20
MOST_SECTIONS = 20_000
LARGEST_NUMBER = 2**31 - 1

_WHOLE = re.compile(r"[+-]?[0-9]+")
_REAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_HARMLESS_REST = re.compile(r"(\.0*)?[df]?($|[#;]|//)")
_COMMENT = re.compile(r"[#;]")
_WITHOUT_EQUALS = re.compile(r"\s*(\w+)[\s:]+[^\s:=]")


def misspelt(word: str, known: Iterable[str]) -> str | None:
    """The known word of which this is a slip of the pen. Another fork's word, as h_swish, is none."""
    alike = {
        name.lower(): name
        for name in known
        if name[0].lower() == word[:1].lower() and abs(len(name) - len(word)) <= max(len(word) // 5, 1)
    }
    return next((alike[match] for match in get_close_matches(word.lower(), alike, 1, 0.8)), None)


@dataclass(frozen=True, slots=True)
class Entry:
    """The value of a key, and its line."""

    text: str
    where: Location


@dataclass
class Section:
    """The keys under one header. It gathers its warnings.

    `passed_over` has the lines that give a key a value which Darknet does not take.
    `at_stake` tells for a key whether a wrong reading of it would give a wrong result.
    """

    kind: str
    where: Location
    entries: dict[str, Entry] = field(default_factory=dict)
    warnings: list[InputWarning] = field(default_factory=list)
    passed_over: dict[str, Location] = field(default_factory=dict)
    at_stake: Callable[[str], bool] = field(default=lambda key: True, compare=False)

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def at(self, key: str) -> Location:
        """The line of a key or, if it was not written, of the header."""
        return self.entries[key].where if key in self else self.where

    def error(self, cause: str, key: str = "", remedy: str = "") -> Error:
        return Error(cause, self.at(key), remedy)

    def warn(self, cause: str, key: str = "", remedy: str = "") -> None:
        self.warnings.append(InputWarning(cause, self.at(key), remedy))

    def doubt(self, cause: str, key: str, remedy: str, where: Location | None = None) -> None:
        """Refuse a key that has two readings or, if nothing is at stake, go on with Darknet's."""
        if self.at_stake(key):
            raise Error(cause, where or self.at(key), remedy)
        self.warnings.append(InputWarning(cause, where or self.at(key), remedy))

    def text(self, key: str, default: str | None = None) -> str:
        """The value as written, but for its spaces. With no default, the key must be there."""
        if key in self:
            return self.entries[key].text
        if default is None:
            raise self.error(f'"{key}" is missing', remedy=f"Add a line {key}=...")
        return default

    def choice(self, key: str, names: Collection[str], default: str, otherwise: str | None = None) -> str:
        """One of `names`. Darknet takes any other for `otherwise`, or stops if there is none."""
        name = self.text(key, default)
        if name in names:
            return name
        cause, bare = f'there is no {key} called "{name[:40]}"', _COMMENT.split(name)[0]
        if bare in names:
            remedy = f"Darknet reads a comment as part of the name: for {bare}, give it a line of its own."
        elif meant := misspelt(bare, names):
            remedy = f'Did you mean "{meant}"?'
        else:
            remedy = f"The choices are {', '.join(names)}."
        if otherwise is None:
            raise self.error(cause, key, remedy)
        if bare != otherwise:
            remedy += f" For what Darknet does with this file, write {key}={otherwise}."
            self.doubt(f"{cause}, and Darknet takes {otherwise} in its place", key, remedy)
        return otherwise

    def integer(self, key: str, default: int | None = None, least: int = -LARGEST_NUMBER) -> int:
        number = default
        if number is None or key in self.entries:
            number = int(self._number(key, self.text(key), _WHOLE))
        if number < least:
            raise self.error(f"{key} is {number}, but must be at least {least}", key)
        return number

    def count(self, key: str, default: int = 1) -> int:
        """A whole number of at least 1."""
        return self.integer(key, default, least=1)

    def flag(self, key: str, default: bool = False) -> bool:
        return self.integer(key, int(default)) != 0

    def real(self, key: str, default: float) -> float:
        return self._number(key, self.text(key), _REAL) if key in self else default

    def integers(self, key: str, past_comments: bool = False) -> list[int]:
        """A list, which is empty if the key is absent. In some, Darknet counts the commas of a comment."""
        return [int(self._number(key, item, _WHOLE)) for item in self._items(key, past_comments)]

    def reals(self, key: str) -> list[float]:
        return [self._number(key, item, _REAL) for item in self._items(key, past_comments=False)]

    def _items(self, key: str, past_comments: bool) -> list[str]:
        text = self.text(key, "")
        bare = _COMMENT.split(text)[0].rstrip(",")
        if not past_comments:
            text = bare
        elif more := text.count(",") - bare.count(","):
            cause = f"Darknet reads {more} more number(s) in {key}, one for each comma after {bare}"
            remedy = "Remove those commas or, if Darknet trained the weights, list the numbers."
            self.doubt(cause, key, remedy)
        return text.split(",") if text else []

    def _number(self, key: str, text: str, pattern: re.Pattern[str]) -> float:
        """The longest prefix that is a number, or 0, as C's atoi and atof give."""
        prefix = pattern.match(text)
        number = float(prefix[0]) if prefix else 0.0
        if (abs(number) > LARGEST_NUMBER and pattern is _WHOLE) or abs(number) > 3.4e38:
            raise self.error(f"{key} is too large for a 32-bit number", key)
        if not prefix or not _HARMLESS_REST.match(text, prefix.end()):
            remedy = f"Write what is meant in plain digits or, for what Darknet does, write {number:g}."
            self.doubt(f'Darknet reads "{text[:40]}" in {key} as {number:g}', key, remedy)
        return number

    def add(self, line: str, where: Location) -> None:
        key, _, text = line.partition("=")
        if not text:
            self.warnings.append(InputWarning("this line has no key=value, and is ignored", where))
            if "=" not in line and (match := _WITHOUT_EQUALS.match(where.text)):
                self.passed_over[match[1]] = where
        elif key in self:
            if _COMMENT.split(text)[0] != _COMMENT.split(self.text(key))[0]:
                cause = f"{key} is set again: like Darknet, netc keeps the value of line {self.at(key).line}"
                self.warnings.append(InputWarning(cause, where))
                self.passed_over[key] = where
        else:
            self.entries[key] = Entry(text, where)


def read_sections(source: Source) -> list[Section]:
    """The sections of a cfg, the first of which is [net]."""
    if len(source.data) > LARGEST_FILE:
        raise Error(
            f"this is larger than netc's limit of {LARGEST_FILE >> 20} MiB for a cfg", Location(source.name)
        )
    sections: list[Section] = []
    for line, where in _lines(source):
        if line.startswith("["):
            sections.append(Section(line[1:].partition("]")[0], where))
        elif not sections:
            raise Error("a cfg must start with [net]", where, "Check that this file is a Darknet cfg.")
        else:
            sections[-1].add(line, where)
        if len(sections) > MOST_SECTIONS:
            raise Error(f"this cfg has more than {MOST_SECTIONS} sections, which is the limit", where)
    if not sections or sections[0].kind not in ("net", "network"):
        raise Error("a cfg must start with [net]", sections[0].where if sections else Location(source.name))
    if len(sections) == 1:
        raise sections[0].error("this cfg has no layers after [net]")
    return sections


def read_data(path: AnyPath) -> Section:
    """The keys of a .data file."""
    section = Section("data", Location(str(path)))
    for line, where in _lines(Source.read(path, LARGEST_FILE, ".data file")):
        if line.startswith("["):
            raise Error("this is a cfg, not a .data file", where, "The order is DATA CFG WEIGHTS.")
        section.add(line, where)
    return section


def _lines(source: Source) -> Iterator[tuple[str, Location]]:
    """The lines that count, without their spaces: Darknet drops even those inside keys and numbers."""
    for line, where in source.lines():
        if not _COMMENT.match(line := "".join(line.split())):
            yield line, where
