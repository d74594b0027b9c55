"""Protobuf's text format. Protobuf's own reader cannot say where a field was, and drops unknown ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, MutableSequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from google.protobuf import text_encoding, text_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from netc.errors import Error, Location, did_you_mean
from netc.ir import Origin, Source

MAX_NESTING = 32
MAX_NAME = 1000  # InsertSplits repeats a name for each of its readers.

# Fields that the schema lacks, but which only choose how some fork computes a layer, and never what.
HARMLESS = frozenset(
    {
        "conv_algos_override",
        "cudnn_convolution_algo_seeker",
        "cudnn_math_override",
        "default_conv_algos_override",
        "default_cudnn_math_override",
        "engine",
        "reduce_buckets",
    }
)

M = TypeVar("M", bound=Message)

_TOKEN = re.compile(r"""#.*|[\w.+-]+|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\S""")
_CLOSERS = {"{": "}", "<": ">"}
_FIELD_NAME = re.compile(r"[A-Za-z_]\w{0,63}")
_PLACED_ENTRIES = 1000  # Later numbers of a long list, such as a blob's values, share the place of the first.
_QUOTES = '"', "'"
_PARTS = "NetParameter", "LayerParameter", "V1LayerParameter"


def parse(source: Source, kind: type[M]) -> tuple[M, Origin]:
    """A message of this kind, and where its fields were. Unknown fields are noted in the origin."""
    message, notes = kind(), _Notes(Location(source.name))
    _Reader(source).fields(message, notes, "", "")
    return message, notes.origin()


@dataclass
class _Notes:
    """An Origin in the making."""

    where: Location
    fields: dict[str, Location] = field(default_factory=dict)
    unknown: dict[str, Descriptor] = field(default_factory=dict)
    extra: dict[str, list[str]] = field(default_factory=dict)
    parts: dict[str, list[Origin]] = field(default_factory=dict)

    def origin(self) -> Origin:
        return Origin(**vars(self))


def _tokens(source: Source) -> Iterator[tuple[str, int, int, str]]:
    """Each token with its line, its column and the line's text. The end of the file is ""."""
    lines = source.text.splitlines() if b"\n" not in source.data else source.text.split("\n")
    for number, line in enumerate(lines, 1):
        for match in _TOKEN.finditer(line):
            if (token := match.group())[0] != "#":
                yield token, number, match.start() + 1, line
    yield "", len(lines), 0, ""


class _Reader:
    """Recursive descent, led by the schema. Inside an unknown field, `message` is None."""

    def __init__(self, source: Source) -> None:
        self.file, self.tokens = source.name, _tokens(source)
        self.open_blocks: list[Location] = []
        self.token, *self.place = next(self.tokens)

    @property
    def here(self) -> Location:
        return Location(self.file, *self.place)  # type: ignore[arg-type]

    def take(self) -> str:
        token = self.token
        self.token, *self.place = next(self.tokens)
        return token

    def skip(self, *tokens: str) -> bool:
        return self.token in tokens and bool(self.take())

    def unexpected(self, wanted: str) -> Error:
        if not self.token and self.open_blocks:
            remedy = "Add the missing }, or check that the file is whole."
            return Error("this block is never closed", self.open_blocks[-1], remedy)
        if self.token in _QUOTES:
            return Error("this string is never closed", self.here, "End it on the same line.")
        found = repr(self.token[:40]) if self.token else "the end of the file"
        return Error(f"expected {wanted}, but found {found}", self.here)

    def fields(self, message: Message | None, notes: _Notes, prefix: str, closer: str) -> None:
        while self.token != closer:
            if not _FIELD_NAME.fullmatch(self.token):
                raise self.unexpected("the name of a field")
            where, name = self.here, self.take()
            colon = self.skip(":")
            if not self.skip("["):
                self.entry(message, name, notes, prefix + name, where, colon)
            elif not self.skip("]"):
                self.entry(message, name, notes, prefix + name, where, colon)
                while not self.skip("]"):
                    if not self.skip(","):
                        raise self.unexpected('"," or "]"')
                    self.entry(message, name, notes, prefix + name, self.here, colon)
            self.skip(",", ";")

    def entry(
        self, message: Message | None, name: str, notes: _Notes, path: str, where: Location, colon: bool
    ) -> None:
        """One value of a field."""
        first = notes.fields.setdefault(path, where)
        if not colon and self.token not in _CLOSERS:
            raise self.unexpected(f'":" or "{{" after {name}')
        if message is None or name not in message.DESCRIPTOR.fields_by_name:
            if message is not None and name in HARMLESS:
                notes = _Notes(where)
            elif message is not None:
                notes.unknown[path] = message.DESCRIPTOR  # type: ignore[assignment]
            self.extra(notes, path, where)
            return
        spec: Any = message.DESCRIPTOR.fields_by_name[name]
        target = getattr(message, name)
        if isinstance(target, MutableSequence):
            entry_path = f"{path}.{len(target)}"
            if len(target) < _PLACED_ENTRIES:
                notes.fields[entry_path] = where
            if spec.message_type:
                self.submessage(target.add(), notes, entry_path, where)  # type: ignore[attr-defined]
            else:
                self.value(spec, where, target.append)
        elif message.HasField(name):
            raise Error(f"{name} is given twice", where, f"Keep this one or the one on line {first.line}.")
        elif spec.message_type:
            self.submessage(target, notes, path, where)
        else:
            self.value(spec, where, partial(setattr, message, name))

    def submessage(self, message: Message, notes: _Notes, path: str, where: Location) -> None:
        message.SetInParent()
        if message.DESCRIPTOR.name in _PARTS:
            self.block(message, part := _Notes(where), "", where)
            notes.parts.setdefault(path.rstrip(".0123456789"), []).append(part.origin())
        else:
            self.block(message, notes, f"{path}.", where)

    def value(self, spec: FieldDescriptor, where: Location, store: Callable[[object], None]) -> None:
        text = self.scalar(quoted=spec.cpp_type == FieldDescriptor.CPPTYPE_STRING, name=spec.name)
        if len(text) > MAX_NAME and spec.name in ("name", "top"):
            raise Error(f"this name is longer than netc's limit of {MAX_NAME} characters", where)
        try:
            store(_convert(text, spec))
        except (ValueError, OverflowError):
            raise _bad_value(text, spec, where) from None

    def extra(self, notes: _Notes, path: str, where: Location) -> None:
        if self.token in _CLOSERS:
            self.block(None, notes, f"{path}.", where)
        else:
            notes.extra.setdefault(path, []).append(self.scalar(self.token.startswith(_QUOTES), path))

    def block(self, message: Message | None, notes: _Notes, prefix: str, where: Location) -> None:
        if self.token not in _CLOSERS:
            raise self.unexpected('"{"')
        self.open_blocks.append(where)
        if len(self.open_blocks) > MAX_NESTING:
            remedy = "Look for a missing } above."
            raise Error(f"blocks are nested deeper than netc's limit of {MAX_NESTING}", where, remedy)
        self.fields(message, notes, prefix, _CLOSERS[self.take()])
        self.take()
        self.open_blocks.pop()
        if message is not None and (missing := message.FindInitializationErrors()):  # type: ignore[attr-defined]
            raise Error(f"this block needs {' and '.join(missing)}", where)

    def scalar(self, quoted: bool, name: str) -> str:
        """A bare word, or adjacent strings joined and unescaped."""
        if not quoted:
            if not re.match(r"[\w.+-]", self.token):
                raise self.unexpected(f"a value without quotes for {name}")
            return self.take()
        where, parts = self.here, []
        while self.token.startswith(_QUOTES) and self.token not in _QUOTES:
            parts.append(self.take()[1:-1])
        if not parts:
            raise self.unexpected(f"a string in quotes for {name}")
        try:
            return b"".join(map(text_encoding.CUnescape, parts)).decode()
        except UnicodeError:
            remedy = "Save the file as UTF-8, and write the backslashes of a path as / or \\\\."
            raise Error("this string has a bad escape, or is not UTF-8", where, remedy) from None


def _convert(text: str, spec: FieldDescriptor) -> object:
    match spec.cpp_type:
        case FieldDescriptor.CPPTYPE_STRING:
            return text.encode() if spec.type == FieldDescriptor.TYPE_BYTES else text
        case FieldDescriptor.CPPTYPE_ENUM:
            return text_format.ParseEnum(spec, text)
        case FieldDescriptor.CPPTYPE_BOOL:
            return text_format.ParseBool(text)
        case FieldDescriptor.CPPTYPE_FLOAT | FieldDescriptor.CPPTYPE_DOUBLE:
            return text_format.ParseFloat(text)
    return text_format.ParseInteger(text, is_signed=True, is_long=True)


def _bad_value(text: str, spec: FieldDescriptor, where: Location) -> Error:
    cause = f"{spec.name} cannot be {text[:40]}"
    if spec.enum_type:
        names = list(spec.enum_type.values_by_name)
        return Error(cause, where, did_you_mean(text.upper(), names) or f"Choose from {', '.join(names)}.")
    wanted = {
        FieldDescriptor.CPPTYPE_BOOL: "true or false",
        FieldDescriptor.CPPTYPE_UINT32: "a whole number from 0 to 4294967295",
        FieldDescriptor.CPPTYPE_INT32: "a whole number of 32 bits",
        FieldDescriptor.CPPTYPE_INT64: "a whole number",
    }
    return Error(cause, where, f"Give {wanted.get(spec.cpp_type, 'a number')}.")
