"""Which blobs share storage, which a net gives, and which layers those need."""

from collections.abc import Collection, Sequence

from netc.proto.schema import LayerParameter


def _is_view(layer: LayerParameter) -> bool:
    if layer.type in ("Concat", "Slice"):
        return len(layer.bottom) == len(layer.top) == 1
    keeps_order = (
        layer.type in ("Split", "Flatten", "Reshape", "Squeeze") and layer.reshape_param.pixelshuffler == 1
    )
    return keeps_order and len(layer.bottom) == 1


def overwrites(layer: LayerParameter) -> list[str]:
    """The blobs whose contents the layer changes in place."""
    pairs = zip(layer.bottom, layer.top, strict=False)
    return [] if _is_view(layer) else [top for bottom, top in pairs if top == bottom]


def storage(layers: Sequence[LayerParameter]) -> dict[str, str]:
    """For each blob, the first blob in its memory. In Caffe, writing to one view changes all the others."""
    owners: dict[str, str] = {}
    for layer in layers:
        for bottom in layer.bottom:
            owners.setdefault(bottom, bottom)  # In a net whose wiring has not been checked.
        for top in layer.top:
            owners.setdefault(top, owners[layer.bottom[0]] if _is_view(layer) else top)
    return owners


def unread_tops(layers: Sequence[LayerParameter]) -> list[str]:
    """The tops that no layer reads, by name."""
    unread: set[str] = set()
    for layer in layers:
        unread.difference_update(layer.bottom)
        unread.update(layer.top)
    return sorted(unread)


def default_outputs(layers: Sequence[LayerParameter]) -> list[str]:
    """The `unread_tops` or, if all are read, what the last layer silences."""
    silenced = [bottom for layer in layers[-1:] if layer.type == "Silence" for bottom in layer.bottom]
    return unread_tops(layers) or sorted(silenced)


def cut(layers: Sequence[LayerParameter], outputs: Collection[str]) -> tuple[list[int], set[str]]:
    """The indices of the layers, and the names of the blobs, that `outputs` depend on."""
    owners = storage(layers)
    kept, blobs, memory = [], set(outputs), {owners[name] for name in outputs}
    for index, layer in reversed(list(enumerate(layers))):
        if blobs.intersection(layer.top) or any(owners[top] in memory for top in overwrites(layer)):
            kept.append(index)
            blobs.update(layer.bottom)
            memory.update(owners[bottom] for bottom in layer.bottom)
    return kept[::-1], blobs
