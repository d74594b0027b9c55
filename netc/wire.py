"""Protobuf's wire format, one level at a time, so that large fields need not be copied."""

from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Field(NamedTuple):
    """One field, at `start:end` of its message. Only a length-delimited one has a payload."""

    number: int
    payload: memoryview | None
    start: int
    end: int


class CutShortError(DecodeError):
    """A field runs past the end of its message."""


def fields(message: memoryview) -> Iterator[Field]:
    start = 0
    while start < len(message):
        tag, at = _varint(message, start)
        number, kind = divmod(tag, 8)
        if not number or kind not in (_VARINT, _BYTES, *_FIXED_SIZES):
            raise DecodeError
        if kind == _VARINT:
            _, end = _varint(message, at)
        elif kind == _BYTES:
            size, at = _varint(message, at)
            end = at + size
        else:
            end = at + _FIXED_SIZES[kind]
        if end > len(message):
            raise CutShortError
        yield Field(number, message[at:end] if kind == _BYTES else None, start, end)
        start = end


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[at : at + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    raise CutShortError if at + 10 > len(message) else DecodeError


def head(number: int, size: int) -> bytes:
    """What comes before a payload of so many bytes."""
    encoded = bytearray()
    for value in number * 8 + _BYTES, size:
        while value > 127:
            value, low = divmod(value, 128)
            encoded.append(low + 128)
        encoded.append(value)
    return bytes(encoded)


def delimited(number: int, *chunks: memoryview) -> list[memoryview]:
    """A field whose payload is these chunks, as chunks again."""
    return [memoryview(head(number, sum(chunk.nbytes for chunk in chunks))), *chunks]
