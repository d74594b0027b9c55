"""A job's cfg: the published one, with the keys that depend on the data set written anew."""

from collections.abc import Iterator, Mapping

from netc.ir import Source
from netc.train.job.published import Published
from netc.train.job.recipe import BATCH, Recipe

Keys = Mapping[str, object]  # None removes a key.

_LEAST_MOST = 200


def fitted_cfg(net: Published, recipe: Recipe) -> str:
    edits = {net.network.options.where.line: _options(net, recipe), **dict(_heads(net, recipe))}
    return "\n".join(_edited(net.source, edits)).lstrip() + "\n"


def _options(net: Published, recipe: Recipe) -> Keys:
    """Adam, whose rate rises through the burn-in and then falls to 0, both in straight lines."""
    keys = {
        "batch": BATCH,
        "subdivisions": recipe.subdivisions,
        "width": recipe.size[1],
        "height": recipe.size[0],
        "max_batches": recipe.updates,
        "adam": 1,
        "B1": 0.9,
        "B2": 0.99,
        "momentum": 0.9,  # Darknet's CPU code has no Adam.
        "learning_rate": f"{recipe.rate:g}",
        "burn_in": recipe.burn_in,
        "policy": "poly",
        "power": 1,
        "hue": 0.02,  # More would make one class of those that differ by their colour.
        "saturation": 1.5,
        "exposure": 1.25,
    }
    if net.network.model.dialect == "alexeyab":
        keys |= {"flip": int(recipe.flip), "mosaic": 1, "mosaic_bound": 1}
    # The last of these serve GPUs or very long runs, and netc does not follow all of them.
    return keys | dict.fromkeys(["steps", "scales", "angle", "ema_alpha", "loss_scale", "use_cuda_graph"])


def _heads(net: Published, recipe: Recipe) -> Iterator[tuple[int, Keys]]:
    """The finest head gets the smallest anchors."""
    first = 0
    for head in net.heads:
        mask, first = range(first, first + head.anchors), first + head.anchors
        in_cells = head.section.kind == "region"
        anchors = recipe.anchors[mask] / head.stride if in_cells else recipe.anchors
        keys = {
            "classes": recipe.classes,
            "num": len(anchors),
            "mask": None if in_cells else ",".join(map(str, mask)),
            "anchors": ", ".join(f"{w:.4g},{h:.4g}" for w, h in anchors),
            "max": max(recipe.most, _LEAST_MOST),
            "jitter": 0.1,
            "random": 0,
        }
        yield head.section.where.line, keys | dict.fromkeys(["counters_per_class", "map", "tree"])
        yield head.convolution.where.line, {"filters": head.anchors * (head.entries + recipe.classes)}


def _edited(source: Source, edits: Mapping[int, Keys]) -> Iterator[str]:
    """The lines, with new keys for the sections that start at the given lines. Comments stay."""
    keys: Keys = {}
    for line, where in source.lines():
        if line.lstrip().startswith("["):
            keys = edits.get(where.line, {})
            yield from ("", line, *(f"{key}={value}" for key, value in keys.items() if value is not None))
        elif "".join(line.partition("=")[0].split()) not in keys:
            yield line
