"""The consumers of ONNX files, and what each wants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from netc.export import layouts

if TYPE_CHECKING:
    from netc.export.options import Options
    from netc.graph import Graph
    from netc.ir import Model
    from netc.layers import Lowered
    from netc.net import Net


@dataclass(frozen=True)
class Target:
    """`cut` names the blobs to stop at, and `layout` arranges the outputs. See also `Style`.

    `refuses` lists the options for steps that the consumer does itself, and `dynamic` the axes
    of an input that it can leave open.
    """

    name: str
    layout: Callable[[Net, Lowered, Options], Graph] = layouts.plain
    cut: Callable[[Model], Sequence[str]] = lambda _: ()
    opset: int = 13
    mish: Literal["sigmoid", "softplus"] = "softplus"
    portable: bool = True
    dynamic: Literal["all", "batch", "none"] = "all"
    refuses: tuple[str, ...] = ()


TARGETS = {
    target.name: target
    for target in (
        Target("onnxruntime", mish="sigmoid", portable=False),
        Target("opencv", layouts.opencv),
        Target("tensorrt"),
        Target("deepstream", layouts.deepstream, opset=12, dynamic="batch", refuses=("nms", "preprocess")),
        Target("frigate", layouts.frigate, mish="sigmoid", dynamic="none", refuses=("nms", "preprocess")),
        Target("npu", cut=layouts.raw_heads, opset=12, dynamic="none", refuses=("nms",)),
        Target("web", mish="sigmoid"),
    )
}
