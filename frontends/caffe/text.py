"""Protobuf's text format. Protobuf's own reader cannot say where a field was, and drops unknown ones."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

from google.protobuf import text_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.text_encoding import CUnescape

from netc.errors import Error, Location, did_you_mean
from netc.ir import Origin, Source

MAX_LAYERS = 20_000
MAX_NESTING = 32
MAX_NAME = 1000  # InsertSplits repeats a name for each of its readers.

# Fields that the schema lacks, but which only choose how some fork computes a layer, and never what.
HARMLESS = frozenset(
    {
        "conv_algorithm",
        "conv_algos_override",
        "cudnn_convolution_algo_seeker",
        "cudnn_math_override",
        "default_conv_algos_override",
        "default_cudnn_math_override",
        "eltwise_mem_sharing",
        "engine",
        "global_grad_scale",
        "global_grad_scale_adaptive",
        "mem_param",
        "multinode",
        "net_quantization_param",
        "parser_threads",
        "reduce_buckets",
        "threads",
        "strict_dim",
    }
)

# Fields that forks repeat, with the field that then takes all their values.
_LISTS = {("PoolingParameter", name): f"{name}_3d" for name in ("kernel_size", "pad", "stride")} | {
    ("SolverParameter", "device_id"): "device_id_list"
}

M = TypeVar("M", bound=Message)

# A token, after any spaces and comments. The end of the file is "".
_TOKEN = re.compile(r"""(?:\s++|#.*)*+([\w.+-]+|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|\S|\Z)""")
_ESCAPE = re.compile(r"""(\\(?:[abfnrtvxuU\\'"]|[0-3]|[4-7](?![0-7]{2})))|\\""")
_WORD = re.compile(r"[\w.+-]")
_CLOSERS = {"{": "}", "<": ">"}
_FIELD_NAME = re.compile(r"[A-Za-z_]\w{0,63}")
_LAYER_OR_COMMENT = re.compile(r"#.*|\b(layer)s?\s*+:?\s*+[{<]")
_PLACED_ENTRIES = 1000  # Later numbers of a long list, such as a blob's values, share the place of the first.
_QUOTES = '"', "'"
_PARTS = "NetParameter", "LayerParameter", "V1LayerParameter"
_WIRING = "name", "type", "top", "bottom", "include", "exclude", "layer"  # These place a layer in its net.


def parse(source: Source, kind: type[M]) -> tuple[M, Origin]:
    """A message of this kind, and where its fields were. Unknown fields are noted in the origin."""
    # Layers in their usual spelling are counted first, so that the refusal is quick.
    _check_count(_LAYER_OR_COMMENT.findall(source.text).count("layer"), source.name)
    message, notes = kind(), _Notes()
    reader = _Reader(source)
    reader.fields(message, notes, "", "")
    return message, notes.origin(reader.text, Location(source.name))


def _check_count(layers: int, file: str) -> None:
    if layers > MAX_LAYERS:
        raise Error(f"this net has more layers than netc's limit of {MAX_LAYERS:,}", Location(file))


class _Text:
    """A file's text, which tells the line and column of an offset."""

    def __init__(self, source: Source) -> None:
        self.file = source.name
        self.lines = source.text.split("\n") if "\n" in source.text else source.text.splitlines()
        self.starts = list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    def at(self, offset: int) -> Location:
        index = bisect_right(self.starts, offset) - 1
        return Location(self.file, index + 1, offset - self.starts[index] + 1, self.lines[index])


@dataclass(frozen=True, slots=True)
class _Places(Mapping[str, Location]):
    """Offsets, which become Locations only when asked for. Most never are."""

    text: _Text
    offsets: dict[str, int]

    def __getitem__(self, path: str) -> Location:
        return self.text.at(self.offsets[path])

    def __iter__(self) -> Iterator[str]:
        return iter(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets)


@dataclass
class _Notes:
    """An Origin in the making."""

    offsets: dict[str, int] = field(default_factory=dict)
    unknown: dict[str, Descriptor] = field(default_factory=dict)
    extra: dict[str, list[str]] = field(default_factory=dict)
    parts: dict[str, list[Origin]] = field(default_factory=dict)
    faults: list[Error] = field(default_factory=list)
    of_layer: bool = False

    def fault(self, path: str, error: Error) -> None:
        """Raise the error, or keep it if the layer may yet be replaced or cut away."""
        if not self.of_layer or path.partition(".")[0] in _WIRING:
            raise error
        self.faults.append(error)

    def origin(self, text: _Text, where: Location) -> Origin:
        return Origin(where, _Places(text, self.offsets), self.unknown, self.extra, self.parts, self.faults)


class _Reader:
    """Recursive descent, led by the schema. Inside an unknown field, `message` is None.

    `here` is the offset of the current token, and `start` that of the field being read.
    """

    def __init__(self, source: Source) -> None:
        self.text = _Text(source)
        self.matches = _TOKEN.finditer("\n".join(self.text.lines))
        self.open_blocks: list[int] = []
        self.token, self.here = "", 0
        self.take()

    def take(self) -> str:
        token, match = self.token, next(self.matches)
        self.token, self.here = match[1], match.start(1)
        return token

    def skip(self, *tokens: str) -> bool:
        return self.token in tokens and bool(self.take())

    def error(self, cause: str, offset: int, remedy: str = "") -> Error:
        return Error(cause, self.text.at(offset), remedy)

    def unexpected(self, wanted: str) -> Error:
        if not self.token and self.open_blocks:
            remedy = "Add the missing }, or check that the file is whole."
            return self.error("this block is never closed", self.open_blocks[-1], remedy)
        if self.token in _QUOTES:
            return self.error("this string is never closed", self.here, "End it on the same line.")
        found = repr(self.token[:40]) if self.token else "the end of the file"
        return self.error(f"expected {wanted}, but found {found}", self.here)

    def fields(self, message: Message | None, notes: _Notes, prefix: str, closer: str) -> None:
        while self.token != closer:
            if not _FIELD_NAME.fullmatch(self.token):
                raise self.unexpected("the name of a field")
            start, name = self.here, self.take()
            colon = self.skip(":")
            if not self.skip("["):
                self.entry(message, name, notes, prefix + name, start, colon)
            elif not self.skip("]"):
                self.entry(message, name, notes, prefix + name, start, colon)
                while not self.skip("]"):
                    if not self.skip(","):
                        raise self.unexpected('"," or "]"')
                    self.entry(message, name, notes, prefix + name, self.here, colon)
            self.skip(",", ";")

    def entry(self, message: Any, name: str, notes: _Notes, path: str, start: int, colon: bool) -> None:
        """One value of a field."""
        first = notes.offsets.setdefault(path, start)
        if not colon and self.token not in _CLOSERS:
            raise self.unexpected(f'":" or "{{" after {name}')
        if message is not None and (listed := _as_list(message, name)):
            self.entry(message, listed, notes, path.removesuffix(name) + listed, start, colon)
        elif message is None or (spec := message.DESCRIPTOR.fields_by_name.get(name)) is None:
            if message is not None and name in HARMLESS:
                notes = _Notes()
            elif message is not None:
                notes.unknown[path] = message.DESCRIPTOR
            self.extra(notes, path, start)
        elif wanted := self.other_kind(spec):
            notes.fault(path, self.unexpected(wanted))
            self.extra(_Notes(), path, start)
        elif not spec.has_presence:  # A repeated field.
            target = getattr(message, name)
            entry_path = f"{path}.{len(target)}"
            if len(target) < _PLACED_ENTRIES:
                notes.offsets[entry_path] = start
            if spec.message_type:
                self.submessage(target.add(), notes, entry_path, start)
            else:
                self.value(spec, notes, path, start, target.append)
        elif message.HasField(name):
            remedy = f"Keep this one or the one on line {self.text.at(first).line}."
            notes.fault(path, self.error(f"{name} is given twice", start, remedy))
            self.extra(_Notes(), path, start)
        elif spec.message_type:
            self.submessage(getattr(message, name), notes, path, start)
        else:
            self.value(spec, notes, path, start, partial(setattr, message, name))

    def other_kind(self, spec: FieldDescriptor) -> str:
        """What the field takes, if a block or a string stands here in its place, as in a fork's schema."""
        is_block, is_string = self.token in _CLOSERS, self.token.startswith(_QUOTES)
        if spec.message_type:
            return '"{"' * is_string
        if spec.cpp_type == spec.CPPTYPE_STRING:
            return f"a string in quotes for {spec.name}" * is_block
        return f"a value without quotes for {spec.name}" * (is_block or is_string)

    def submessage(self, message: Message, notes: _Notes, path: str, start: int) -> None:
        message.SetInParent()
        if message.DESCRIPTOR.name in _PARTS:
            self.block(message, part := _Notes(of_layer=message.DESCRIPTOR.name != _PARTS[0]), "", start)
            origins = notes.parts.setdefault(path.rstrip(".0123456789"), [])
            origins.append(part.origin(self.text, self.text.at(start)))
            _check_count(len(origins), self.text.file)
        else:
            self.block(message, notes, f"{path}.", start)

    def value(
        self, spec: FieldDescriptor, notes: _Notes, path: str, start: int, store: Callable[[object], None]
    ) -> None:
        text = self.string(notes, path) if spec.cpp_type == spec.CPPTYPE_STRING else self.word(spec.name)
        if len(text) > MAX_NAME and spec.name in ("name", "top"):
            raise self.error(f"this name is longer than netc's limit of {MAX_NAME} characters", start)
        try:
            store(_convert(text, spec))
        except (ValueError, OverflowError):
            if spec.full_name.endswith(".V1LayerParameter.type"):
                notes.extra[path] = [text]  # Forks added their types to this enum.
            else:
                notes.fault(path, _bad_value(text, spec, self.text.at(start)))

    def extra(self, notes: _Notes, path: str, start: int) -> None:
        if self.token in _CLOSERS:
            self.block(None, notes, f"{path}.", start)
        else:
            text = self.string(notes, path) if self.token.startswith(_QUOTES) else self.word(path)
            notes.extra.setdefault(path, []).append(text)

    def block(self, message: Message | None, notes: _Notes, prefix: str, start: int) -> None:
        if self.token not in _CLOSERS:
            raise self.unexpected('"{"')
        self.open_blocks.append(start)
        if len(self.open_blocks) > MAX_NESTING:
            remedy = "Look for a missing } above."
            raise self.error(f"blocks are nested deeper than netc's limit of {MAX_NESTING}", start, remedy)
        self.fields(message, notes, prefix, _CLOSERS[self.take()])
        self.take()
        self.open_blocks.pop()
        if message is not None and (missing := _lacking(message)):
            notes.fault(prefix, self.error(f"this block needs {' and '.join(missing)}", start))

    def word(self, name: str) -> str:
        if not _WORD.match(self.token):
            raise self.unexpected(f"a value without quotes for {name}")
        return self.take()

    def string(self, notes: _Notes, path: str) -> str:
        """Adjacent strings, joined and unescaped."""
        start, parts = self.here, []
        while self.token.startswith(_QUOTES) and self.token not in _QUOTES:
            parts.append(self.take()[1:-1])
        if not parts:
            raise self.unexpected(f"a string in quotes for {path.rpartition('.')[2]}")
        with suppress(UnicodeError):
            return b"".join(map(_unescaped, parts)).decode()
        remedy = "Save the file as UTF-8, and write the backslashes of a path as / or \\\\."
        notes.fault(path, self.error("this string has a bad escape, or is not UTF-8", start, remedy))
        return ""


def _as_list(message: Any, name: str) -> str:
    """The field for a further value of one that only forks repeat, or "". The first value moves there too."""
    if not (listed := _LISTS.get((message.DESCRIPTOR.name, name))):
        return ""
    if message.HasField(name):
        getattr(message, listed).append(getattr(message, name))
        message.ClearField(name)
    return listed if getattr(message, listed) else ""


def _lacking(message: Message) -> list[str]:
    """The required fields that the message lacks. Those of inner messages were judged with them."""
    return [name for name in message.FindInitializationErrors() if "." not in name]  # type: ignore[attr-defined]


def _unescaped(text: str) -> bytes:
    """A backslash that starts no escape stays, as in a Windows path. Protobuf would warn of it."""
    if "\\" not in text:
        return text.encode()
    return CUnescape(_ESCAPE.sub(lambda match: match[1] or r"\\", text))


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
