"""A picture of a NetParameter, laid out by Graphviz: boxes are layers, and octagons are blobs."""

import importlib
from pathlib import Path
from typing import Any

from netc.errors import require
from netc.files import AnyPath, writing
from netc.proto.schema import LayerParameter, NetParameter, PoolingParameter
from netc.report.drawing import literal

_COLOURS = {
    "Convolution": "#f4a6a0",
    "Deconvolution": "#f4a6a0",
    "Pooling": "#f8d49b",
    "InnerProduct": "#d9b8f0",
}
_OTHERS, _IN_PLACE, _BLOBS = "#dcebfa", "#c8ecc8", "#eeeeee"


def get_pooling_types_dict() -> dict[int, str]:
    return {number: name for name, number in PoolingParameter.PoolMethod.items()}


def choose_color_by_layertype(layertype: str) -> str:
    return _COLOURS.get(layertype, _OTHERS)


def get_edge_label(layer: LayerParameter) -> str:
    """The count of a layer's outputs, or the size of its batch."""
    count = layer.convolution_param.num_output or layer.inner_product_param.num_output
    return f"Batch {layer.data_param.batch_size}" if layer.type == "Data" else str(count or "")


def get_layer_label(layer: LayerParameter, rankdir: str, display_lrm: bool = False) -> str:
    lines = [layer.name, f"({layer.type})"]
    if layer.type == "Pooling":
        pool = layer.pooling_param
        lines[1] = f"(Pooling {get_pooling_types_dict()[pool.pool]})"
        lines.append(f"kernel {pool.kernel_size}, stride {pool.stride}, pad {pool.pad}")
    elif (conv := layer.convolution_param).kernel_size:
        lines.append(f"kernel {conv.kernel_size[0]}, stride {[*conv.stride, 1][0]}, pad {[*conv.pad, 0][0]}")
    if display_lrm and layer.param:
        lines.append("lr_mult " + ", ".join(f"{spec.lr_mult:g}" for spec in layer.param))
    return literal(" ".join(lines)) if rankdir in ("TB", "BT") else literal(*lines)


def _graph(net: NetParameter, rankdir: str, label_edges: bool, phase: int | None, display_lrm: bool) -> Any:
    graph = require("pygraphviz").AGraph(name="net", directed=True, strict=False, rankdir=rankdir)
    graph.node_attr.update(style="filled", fontname="Helvetica")
    blobs: dict[str, str] = {}
    for node, layer in enumerate(net.layer):
        if phase is not None and not _belongs(layer, phase):
            continue
        colour = (
            _IN_PLACE if layer.top and layer.top == layer.bottom else choose_color_by_layertype(layer.type)
        )
        graph.add_node(
            node, label=get_layer_label(layer, rankdir, display_lrm), shape="box", fillcolor=colour
        )
        for name in (*layer.bottom, *layer.top):
            blob = blobs.setdefault(name, f"blob{len(blobs)}")
            graph.add_node(blob, label=literal(name), shape="octagon", fillcolor=_BLOBS)
        graph.add_edges_from((blobs[name], node) for name in layer.bottom)
        for name in layer.top:
            graph.add_edge(node, blobs[name], label=get_edge_label(layer) if label_edges else "")
    return graph


def _belongs(layer: LayerParameter, phase: int) -> bool:
    """By its rules' phases alone, so that all stages and levels are drawn."""
    wanted = (rule.phase == phase or not rule.HasField("phase") for rule in layer.include)
    banned = (rule.phase == phase and rule.HasField("phase") for rule in layer.exclude)
    return (not layer.include or any(wanted)) and not any(banned)


def get_pydot_graph(
    caffe_net: NetParameter,
    rankdir: str,
    label_edges: bool = True,
    phase: int | None = None,
    display_lrm: bool = False,
) -> Any:
    graph = _graph(caffe_net, rankdir, label_edges, phase, display_lrm)
    return importlib.import_module("pydot").graph_from_dot_data(graph.string())[0]


def draw_net(
    caffe_net: NetParameter,
    rankdir: str,
    ext: str = "png",
    phase: int | None = None,
    display_lrm: bool = False,
) -> bytes:
    """The contents of a file in one of Graphviz's formats. "raw" is its own language, before the layout."""
    graph = _graph(caffe_net, rankdir, True, phase, display_lrm)
    return bytes(graph.string().encode() if ext == "raw" else graph.draw(format=ext, prog="dot"))


def draw_net_to_file(
    caffe_net: NetParameter,
    filename: AnyPath,
    rankdir: str = "LR",
    phase: int | None = None,
    display_lrm: bool = False,
) -> None:
    with writing(filename) as file:
        file.write(draw_net(caffe_net, rankdir, Path(filename).suffix.lstrip("."), phase, display_lrm))
