"""InsertSplits: a Split after each top that has several uses, so that every blob has one."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy

from netc.ir import Model, Origin
from netc.proto.schema import LayerParameter


def insert_splits(model: Model) -> Model:
    """Caffe's names, order and loss weights, as its insert_splits.cpp gives them."""
    return model.with_layers(_with_splits(model, _uses(model)))


def _uses(model: Model) -> Counter[tuple[int, int]]:
    """How often each top, by layer and index, is a bottom. A written loss weight is a use too."""
    uses = []
    latest: dict[str, tuple[int, int]] = {}
    for i, layer in enumerate(model.proto.layer):
        uses += [latest[bottom] for bottom in layer.bottom]
        uses += [(i, j) for j, weight in enumerate(layer.loss_weight) if weight]
        latest |= {top: (i, j) for j, top in enumerate(layer.top)}
    return Counter(uses)


def _with_splits(model: Model, uses: Counter[tuple[int, int]]) -> Iterator[tuple[LayerParameter, Origin]]:
    copies: dict[str, Iterator[str]] = {}
    for i, (written, origin) in enumerate(model.layers):
        layer = written
        if written.loss_weight or any(bottom in copies for bottom in written.bottom):
            layer = deepcopy(written)
            layer.bottom[:] = [next(copies[name]) if name in copies else name for name in written.bottom]
        splits = []
        for j, top in enumerate(layer.top):
            copies.pop(top, None)
            if uses[i, j] < 2:
                continue
            name = f"{top}_{layer.name}_{j}_split"
            tops = [f"{name}_{k}" for k in range(uses[i, j])]
            split = LayerParameter(name=name, type="Split", bottom=[top], top=tops)
            if j < len(written.loss_weight) and written.loss_weight[j]:
                split.loss_weight[:] = [written.loss_weight[j]] + [0] * (len(tops) - 1)
                # Caffe erases the weights of all the layer's tops, not only this one's.
                layer.ClearField("loss_weight")
                del tops[0]
            copies[top] = iter(tops)
            splits.append((split, Origin(origin.of(f"top.{j}"))))
        yield layer, origin
        yield from splits
