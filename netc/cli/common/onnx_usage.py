"""How to use an exported file, told from the file alone. Consumers read their own config, not metadata."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from netc.export import Saved

if TYPE_CHECKING:
    import onnx


def usage(saved: Saved) -> str:
    path, model = saved
    facts = {entry.key: entry.value for entry in model.metadata_props}
    steps = json.loads(facts["preprocessing"])
    lines = [f"Wrote {path}, opset {model.opset_import[0].version}"]
    for kind, tensors in ("input ", model.graph.input), ("output", model.graph.output):
        lines += [
            f"  {kind} {tensor.name} {_element(tensor)} {_sizes(tensor)}".replace("'", "")
            for tensor in tensors
        ]
    shape = _sizes(model.graph.input[0]) if model.graph.input else []
    if len(shape) == 4:
        lines.append(f"  pictures: {_pictures(steps)}")
    if "size_step" in facts:
        lines.append(f"  height and width: the net's own, or other by a multiple of {facts['size_step']}")
    if "boxes" in facts:
        lines.append(f"  boxes: {facts['boxes']}")
    if config := _CONFIGS.get(facts["target"]):
        lines += ["", config(path.name, shape, steps)]
    return "\n".join(lines)


def _element(tensor: onnx.ValueInfoProto) -> str:
    from onnx.helper import tensor_dtype_to_np_dtype

    return str(tensor_dtype_to_np_dtype(tensor.type.tensor_type.elem_type))


def _sizes(tensor: onnx.ValueInfoProto) -> list[int | str]:
    """A formula may be lines long, so only a symbol is spelt out."""
    dims = tensor.type.tensor_type.shape.dim
    return [
        (d.dim_param if d.dim_param.isidentifier() else "?") if d.dim_param else d.dim_value for d in dims
    ]


def _pictures(steps: Mapping[str, Any]) -> str:
    mean = steps["mean_file"] or steps["mean"]
    pixel = f"(pixel - {mean})" if mean else "pixel"
    scaled = pixel if steps["scale"] == 1 else f"{pixel} * {steps['scale']:.6g}"
    told = f"{steps['layout']}, {steps['order']}, {scaled}, fitted by {steps['fit']}"
    is_default = scaled == "pixel" and steps["layout"] == "NCHW"
    return (
        f"{told} (if the net needs a mean or a scale, --mean and --scale record them)" if is_default else told
    )


def _frigate(name: str, shape: Sequence[int | str], steps: Mapping[str, Any]) -> str:
    return f"""For Frigate's config.yml, with a class on each line of labels.txt:
model:
  model_type: yolo-generic
  path: {json.dumps(f"/config/model_cache/{name}")}
  labelmap_path: /config/model_cache/labels.txt
  width: {shape[3]}
  height: {shape[2]}
  input_tensor: nchw
  input_pixel_format: {steps["order"].lower()}
  input_dtype: float"""


def _deepstream(name: str, shape: Sequence[int | str], steps: Mapping[str, Any]) -> str:
    letterbox = int(steps["fit"] == "letterbox")
    return f"""For DeepStream-Yolo's config_infer_primary.txt, beside num-detected-classes and labelfile-path:
onnx-file={name}
net-scale-factor={steps["scale"]}
model-color-format={2 if shape[1] == 1 else ("RGB", "BGR").index(steps["order"])}
maintain-aspect-ratio={letterbox}
symmetric-padding={letterbox}
cluster-mode=2
parse-bbox-func-name=NvDsInferParseYolo"""


_CONFIGS = {"frigate": _frigate, "deepstream": _deepstream}
