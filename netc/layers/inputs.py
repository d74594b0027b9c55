"""The inputs of a net: the shapes that its file declares, and those that the caller puts in their place."""

from collections.abc import Collection

from netc.errors import Error
from netc.graph import Dim, Shape, Value, ops
from netc.graph.dim import NamedShapes
from netc.graph.trace import Size

# Shape rules check a dynamic size on an example. This one, which all usual strides divide, is the default.
_EXAMPLE_SIZE = 256


class Inputs:
    """Makes the graph's inputs. A string in a requested shape names a dynamic size."""

    def __init__(self, requested: NamedShapes, needed: Collection[str]) -> None:
        self.requested, self.needed = requested, needed
        self.values: dict[str, Value] = {}
        self._symbols: dict[str, Dim] = {}

    def declare(self, name: str, declared: Shape | None) -> Value:
        if name in self.values:
            return self.values[name]
        if name in self.requested:
            sizes = enumerate(self.requested[name])
            shape = tuple(self._size(size, axis, declared or ()) for axis, size in sizes)
        elif declared is not None:
            shape = declared
        elif name in self.needed:
            remedy = f'Give it with --shape {name}=N,C,H,W, or with inputs={{"{name}": shape}}.'
            remedy += " In the file, an Input layer can declare it."
            raise Error(f'the file does not tell the shape of "{name}"', remedy=remedy)
        else:
            return ops.as_value(0)
        if any(n < 1 for n in shape):
            remedy = f"Give every axis a size of 1 or more. Or replace the shape, with --shape {name}=..."
            raise Error(f'the input "{name}" has the shape {list(shape)}', remedy=remedy)
        self.values[name] = ops.input(name=name, shape=shape)
        return self.values[name]

    def _size(self, size: int | str, axis: int, declared: Shape) -> int:
        if not isinstance(size, str):
            return size if isinstance(size, Dim | Size) else int(size)
        written = declared[axis] if axis < len(declared) else 0
        # A size of 1 would pass checks that other sizes fail, since it broadcasts.
        example = written if written > 1 else _EXAMPLE_SIZE if axis > 1 else 2
        return self._symbols.setdefault(size, Dim(example, size))
