"""What netc tells a user about their input: errors, warnings, and the places they point at."""

import importlib
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from types import ModuleType

MOST_REPORTED = 30

# The extra that brings each package, but for those of "run". The light extras leave two to the user.
_EXTRAS = {
    "train": ("filelock", "h5py", "lmdb", "matplotlib", "PIL", "yaml", "jinja2", "pycocotools"),
    "mpi": ("mpi4py",),
    "leveldb": ("plyvel",),
    "nvrtc": ("cuda",),
}
_OUTSIDE_EXTRAS = {"cv2": "opencv-python (or opencv-python-headless)", "pygraphviz": "pygraphviz"}


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a user's file. A binary file has no line, and `text` is the line itself."""

    file: str
    line: int = 0
    column: int = 0
    text: str = ""

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)


class Report(Exception):
    """Something to tell the user: the cause, where it is, and what to do about it."""

    severity: str

    def __init__(self, cause: str, where: Location | None = None, remedy: str = "") -> None:
        super().__init__(cause, where, remedy)
        self.cause, self.where, self.remedy = cause, where, remedy

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.cause}"]
        if self.where:
            lines[0] = f"{self.where}: {lines[0]}"
            if self.where.text:
                lines.append(f"{self.where.line:5} | {self.where.text.strip()[:200]}")
        if self.remedy:
            lines.append(f"  {self.remedy}")
        return "\n".join(lines)


class Error(Report):
    """A fault in the user's input."""

    severity = "error"


class Errors(Error):
    """Several faults, reported at once."""

    def __init__(self, errors: Iterable[Error]) -> None:
        self.errors = list(errors)
        super().__init__(self.errors[0].cause, self.errors[0].where, self.errors[0].remedy)
        self.args = (self.errors,)

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


def refuse(faults: Iterable[Error]) -> None:
    """Raise the faults, if there are any. Only the first are drawn, since finding a remedy takes time."""
    if first := list(islice(faults, MOST_REPORTED)):
        raise Errors(first)


class InputWarning(Report, UserWarning):
    """Input that netc accepts, but which may not mean what its author thinks."""

    severity = "warning"


def warn(cause: str, where: Location | None = None, remedy: str = "") -> None:
    warnings.warn(InputWarning(cause, where, remedy), stacklevel=2)


def did_you_mean(word: str, known: Iterable[str], slips: int = 3) -> str:
    """A remedy that names the known word nearest to `word`, or "" if that is too many `slips` away.

    A slip is a letter that is missing, added or changed. Short words allow fewer.
    """
    spelling = {_plain(name): name for name in known}
    for match in get_close_matches(_plain(word), spelling, n=1):
        ours, theirs = Counter(_plain(word)), Counter(match)
        is_near = max((ours - theirs).total(), (theirs - ours).total()) <= min(slips, 1 + len(word) // 6)
        # A known word with new letters around it is some fork's variant, as SELU is ELU's.
        is_variant = match in _plain(word) and _plain(word).removeprefix(match) not in ("", "s", match[-1:])
        if is_near and not is_variant:
            return f'Did you mean "{spelling[match]}"?'
    return ""


def _plain(word: str) -> str:
    return word.lower().replace("_", "")


def check_choice(kind: str, word: object, known: Collection[str]) -> None:
    """Refuse a word that is not among the `known` ones of its kind."""
    if word not in list(known):
        remedy = did_you_mean(str(word), known) or f"Choose one of {', '.join(known)}."
        raise Error(f'there is no {kind} called "{word}"', remedy=remedy)


class MissingPackageError(Error):
    """An optional dependency is not installed. That is no fault of the file in hand."""


def require(module: str) -> ModuleType:
    """Import an optional dependency, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as missing:
        package = module.partition(".")[0]
        extra = next((extra for extra, packages in _EXTRAS.items() if package in packages), "run")
        remedy = f'Install netc with its "{extra}" extra: pip install ".[{extra}]" in its folder.'
        if package in _OUTSIDE_EXTRAS:
            remedy = f"Install it: pip install {_OUTSIDE_EXTRAS[package]}."
        raise MissingPackageError(f"this needs the {missing.name} package", remedy=remedy) from None
