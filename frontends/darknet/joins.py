"""The sections that read earlier ones: routes, shortcuts and products."""

from dataclasses import replace
from itertools import pairwise

from netc.frontends.darknet.activations import activate
from netc.frontends.darknet.builder import Blob, Builder, translates
from netc.frontends.darknet.cfg import Section
from netc.frontends.darknet.weights import Slot


@translates("empty")
def empty(net: Builder, section: Section, x: Blob) -> Blob:
    return x


@translates("route")
def route(net: Builder, section: Section, x: Blob) -> Blob:
    groups, chosen = section.count("groups"), section.integer("group_id", 0, least=0)
    if chosen >= groups:
        raise section.error(
            f"group_id is {chosen}, but with {groups} group(s) the last is {groups - 1}", "group_id"
        )
    return join(net, [share_of(net, source, groups, chosen) for source in net.sources("layers")])


def join(net: Builder, parts: list[Blob]) -> Blob:
    """The channels of all, in their order."""
    if len(parts) == 1:
        return parts[0]
    if len({part.shape[1:] or (1, 1) for part in parts}) == 1:
        parts = [net.map(part) for part in parts]
        return net.add("Concat", *parts, shape=(sum(part.shape[0] for part in parts), *parts[0].shape[1:]))
    # Darknet joins these as vectors, which suits a [connected] section and nothing else.
    fault = net.mismatch(f"[route] joins maps of different sizes: {' and '.join(map(str, parts))}", "layers")
    y = net.add("Concat", *map(net.flat, parts), shape=(sum(part.size for part in parts),))
    return replace(y, not_a_map=fault)


def share_of(net: Builder, x: Blob, groups: int, chosen: int) -> Blob:
    """One of several equal groups of its channels."""
    if x.shape[0] % groups:
        raise net.section.error(
            f"the {x.shape[0]} channels of {x.name} cannot be cut into {groups} groups", "groups"
        )
    if groups == 1:
        return x
    width = x.shape[0] // groups
    edges = sorted({0, chosen * width, (chosen + 1) * width, x.shape[0]})
    shapes = [(end - start, *x.shape[1:]) for start, end in pairwise(edges)]
    return net.add_many("Slice", [x], shapes, "group", slice_param={"slice_point": edges[1:-1]})[chosen > 0]


@translates("shortcut")
def shortcut(net: Builder, section: Section, x: Blob) -> Blob:
    x, sources = net.map(x), [net.map(source) for source in net.sources("from")]
    if net.pjreddie and len(sources) > 1:
        cause = (
            "alexeyab's Darknet adds all these layers, and pjreddie's, whose cfg this is read as, the first"
        )
        section.doubt(cause, "from", 'Choose the dialect "alexeyab", or name only the first.')
        sources = sources[:1]
    for source in sources:
        (height, width), (rows, columns) = x.shape[1:], source.shape[1:]
        ratios = height // rows, rows // height
        # Only pjreddie's fork adds maps that are nearly alike. Elsewhere, the input size is wrong.
        nearly = max(ratios) == 1 and source.shape[1:] != x.shape[1:]
        if ratios != (width // columns, columns // width) or (nearly and not net.pjreddie):
            raise net.mismatch(f"[shortcut] cannot add a map of {source} to one of {x}", "from")
        net.strided_shortcut |= source.shape[1:] != x.shape[1:]

    alpha, beta = section.real("alpha", 1), section.real("beta", 1)
    kind = section.choice("weights_type", ("none", "per_feature", "per_layer", "per_channel"), "none")
    if kind != "none":
        names = "relu", "avg_relu", "softmax"
        fields = {
            "weights_type": kind.replace("per_layer", "per_feature"),
            "weights_normalization": section.choice("weights_normalization", names, "none").removeprefix(
                "avg_"
            ),
        }
        y = net.add("Shortcut", x, *sources, shortcut_param=fields, param=[net.multipliers(decay=False)])
        shape = 1 + len(sources), x.shape[0] if kind == "per_channel" else 1
        net.slots.append(Slot(section, net.last.name, 0, shape))
    elif any(source.shape != x.shape for source in sources):
        y = net.add("Shortcut", x, *sources, shortcut_param={"alpha": alpha, "beta": beta})
    else:
        y = net.add(
            "Eltwise", x, *sources, eltwise_param={} if alpha == beta == 1 else {"coeff": [alpha, beta]}
        )
    return activate(net, y, "linear")


@translates("sam", "scale_channels")
def product(net: Builder, section: Section, x: Blob) -> Blob:
    x, source = net.map(x), net.map(net.outputs[net.source("from", section.integer("from"))])
    channels, *sizes = source.shape
    per_cell = section.flag("scale_wh")
    expected = source.shape if section.kind == "sam" else (1, *sizes) if per_cell else (channels, 1, 1)
    if x.shape != expected:
        cause = f"[{section.kind}] needs the layer before it to give {Blob('', expected)}, but that gives {x}"
        raise net.mismatch(cause, "from")
    if section.kind == "scale_channels" and not per_cell:
        y = net.add("Scale", source, net.flat(x), scale_param={"axis": 0})
    else:
        if x.shape != source.shape:
            x = net.add("Tile", x, role="tile", shape=source.shape, tile_param={"axis": 1, "tiles": channels})
        y = net.add("Eltwise", source, x, eltwise_param={"operation": "PROD"})
    return activate(net, y, "linear")
