"""The padding of windows in nets that Synopsys's tools converted from TensorFlow and ONNX."""

from dataclasses import replace

from netc.graph import Shape, Window
from netc.layers.layer import Layer


def uneven(layer: Layer, field: str, window: Window, sizes: Shape) -> Window:
    """The window with `pad_t`, `pad_l`, `pad_b` and `pad_r`, or with SAME padding under `pad_type: 1`."""
    param = getattr(layer.proto, field)
    before, after = (param.pad_t, param.pad_l), (param.pad_b, param.pad_r)
    ways = any(before + after) + bool(param.pad_type)
    if not ways:
        return window
    if ways > 1 or any(window.before) or param.pad_type > 1 or len(sizes) != 2:
        cause = "can have one of pad, pad_type: 1, and pad_l with its kin, which need two spatial axes"
        raise layer.error(cause, field)
    if not param.pad_type:
        return replace(window, before=before, after=after)
    layer.static(*(size for size, stride in zip(sizes, window.stride, strict=True) if stride > 1))
    # How many cells are left of the map where the last window starts.
    rests = [
        (size - 1) % stride + 1 if stride > 1 else 1
        for size, stride in zip(sizes, window.stride, strict=True)
    ]
    # The fork centres a dilated kernel as if it were not dilated (im2col.cpp).
    first = tuple(max(kernel - rest, 0) // 2 for kernel, rest in zip(window.kernel, rests, strict=True))
    last = tuple(max(span - rest - n, 0) for span, rest, n in zip(window.span, rests, first, strict=True))
    return replace(window, before=first, after=last)
