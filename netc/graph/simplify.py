"""Rewrites that every back end wants: above all, batch norm folded into the layer before it.

Constants need no rule, since a primitive folds them as it is applied.
"""

from collections import Counter

from netc.graph import ops
from netc.graph.graph import Graph, rewrite
from netc.graph.value import Value, originating


def simplify(graph: Graph) -> Graph:
    """The same results from fewer values. Differentiate and quantize first: this drops their markers."""
    return rewrite(canonicalize(graph), fold_scale_into_weights)


def canonicalize(graph: Graph) -> Graph:
    """All of `simplify` that copies no weights. A batch norm is left as conv(x, w) * a + b."""
    # Markers go first, so that what they alone kept alive does not count as a reader.
    graph = rewrite(graph, drop_markers)
    # Chains of constants merge before any of them is folded, so that weights are copied once.
    return rewrite(graph, drop_identities, normalize_constant_operands, merge_constants)


def drop_markers(value: Value, _: Counter[Value]) -> Value | None:
    return value.inputs[0] if value.op in ops.MARKERS else None


def drop_identities(value: Value, _: Counter[Value]) -> Value | None:
    match value:
        case Value(ops.mul, (x, Value(ops.constant) as c)) if x.shape == value.shape and (c.array == 1).all():
            return x
        case Value(ops.add, (x, Value(ops.constant) as c)) if x.shape == value.shape and not c.array.any():
            return x
        case Value(ops.concat, (x,)):
            return x
        case Value(ops.pad | ops.upsample, (x,)) if x.shape == value.shape:
            return x
        case Value(ops.reshape, (Value(ops.reshape, (x,)),)):
            return x.reshape(*value.shape)
        case Value(ops.transpose, (Value(ops.transpose, (x,), {"order": first}),), {"order": second}):
            return x.transpose(*(first[axis] for axis in second))
    return None


def normalize_constant_operands(value: Value, _: Counter[Value]) -> Value | None:
    """Leave arithmetic with a constant in two forms alone, x + c and x * c."""
    match value:
        case Value(ops.add | ops.mul, (Value(ops.constant) as c, x)):
            return value.op(x, c)
        case Value(ops.sub, (x, Value(ops.constant) as c)):
            return x + -c
        # Only per-channel divisors: x / 3 has to stay exact where a floor follows it.
        case Value(ops.div, (x, Value(ops.constant) as c)) if c.size > 1 and _per_channel(c, x):
            return x * (1 / c)
    return None


def merge_constants(value: Value, uses: Counter[Value]) -> Value | None:
    """Bring a chain of scales and shifts after a weighted layer to the form x * a + b."""
    match value:
        case Value(ops.add | ops.mul, (Value(ops.add | ops.mul, (x, a)) as inner, b)):
            if uses[inner] > 1 or not (_per_channel(a, x) and _per_channel(b, x) and _weighted(x)):
                return None
            if value.op is inner.op:
                return value.op(x, value.op(a, b))
            if value.op is ops.mul:
                return x * b + a * b
    return None


def fold_scale_into_weights(value: Value, uses: Counter[Value]) -> Value | None:
    """conv(x, w) * s == conv(x, w * s) when s holds one constant per channel."""
    match value:
        # A second reader would still need the unscaled result.
        case Value(ops.mul, (Value(_, (x, Value(ops.constant) as w)) as y, scale)) if uses[y] == 1:
            if y.op not in WEIGHTED or not _per_channel(scale, y):
                return None
            scale = ops.broadcast(scale.reshape(-1), shape=y.shape[1:2])
            with originating(w.origin):
                if y.op is ops.conv:
                    scaled = w * scale.reshape(-1, *(1,) * (w.rank - 1))
                elif y.op is ops.matmul:
                    scaled = w * scale
                else:
                    groups = y.attrs.get("groups", 1)
                    scaled = w.reshape(groups, w.shape[0] // groups, w.shape[1], -1)
                    scaled = (scaled * scale.reshape(groups, 1, -1, 1)).reshape(*w.shape)
            return y.with_inputs(x, scaled)
    return None


WEIGHTED = ops.conv, ops.conv_transpose, ops.matmul


def _weighted(x: Value) -> bool:
    """Whether `x` is a real-valued map. Arithmetic on coordinates keeps its order, and so its rounding."""
    return x.rank >= 4 or x.op in WEIGHTED or (x.op is ops.mul and x.inputs[0].op in WEIGHTED)


def _per_channel(c: Value, x: Value) -> bool:
    """Whether `c` is a constant with one value for all of `x`, or one for each of its channels."""
    if c.op is not ops.constant or c.rank > x.rank or x.rank < 2:
        return False
    shape = (1,) * (x.rank - c.rank) + c.shape
    return c.size == shape[1] and c.size in (1, x.shape[1])
