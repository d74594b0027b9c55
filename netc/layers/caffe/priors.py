"""SSD's default boxes, and its forks' ways to size and place them."""

from math import sqrt

import numpy as np

from netc.graph import Array, Value, ops
from netc.layers.layer import Layer
from netc.layers.registry import lowers
from netc.proto.schema import PriorBoxParameter


def sizes_by_ratio(param: PriorBoxParameter, *, whole: bool = True) -> list[tuple[float, float]]:
    """The width and height of each prior of one cell, in pixels. SSD keeps its squares' sides `whole`."""
    if not all(0 < n < np.inf for n in (*param.min_size, *param.max_size, *param.aspect_ratio)):
        return []
    ratios = [1.0]
    for ratio in param.aspect_ratio:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if param.flip else [ratio]
    sizes: list[tuple[float, float]] = []
    least, most = ([int(n) if whole else n for n in sides] for sides in (param.min_size, param.max_size))
    for index, side in enumerate(least):
        larger = [(sqrt(side * n),) * 2 for n in most[index : index + 1]]
        oblong = [(side * sqrt(ratio), side / sqrt(ratio)) for ratio in ratios[1:]]
        sizes += [(side, side), *(oblong + larger if param.tf else larger + oblong)]
    return sizes


def _sizes(layer: Layer) -> tuple[Array, Array]:
    """The [priors, 2] sides in pixels, and the [priors, 1] share of the image that is taken off each."""
    param = layer.proto.prior_box_param
    widths, heights = [*param.width, *param.box_width], [*param.height, *param.box_height]
    if widths or heights:
        if len(widths) != len(heights):
            raise layer.error("needs as many widths as heights", "prior_box_param")
        return np.transpose([widths, heights]), np.zeros((len(widths), 1))
    if not (sizes := sizes_by_ratio(param)):
        raise layer.error("needs a min_size, and sizes and ratios that are positive", "prior_box_param")
    if len(param.max_size) not in (0, len(param.min_size)):
        raise layer.error("needs one max_size for each min_size, or none", "prior_box_param.max_size")
    # This is how Synopsys's fork arrives at the smallest box of TensorFlow's SSD.
    cuts = np.zeros((len(param.min_size), len(sizes) // len(param.min_size)))
    cuts[:, 0] = [0.1 * (param.tf and int(side) == 60) for side in param.min_size]
    return np.array(sizes), cuts.reshape(-1, 1)


@lowers("PriorBox", "PriorBoxClustered")
def prior_box(layer: Layer, features: Value, image: Value) -> Value:
    """The default boxes of each cell of a map, and their variances: [1, 2, 4 * priors] (SSD)."""
    param = layer.proto.prior_box_param
    layer.check_rank(features, 4, 4)
    layer.check_rank(image, 4, 4)
    if len(param.variance) not in (0, 1, 4):
        raise layer.error("needs one variance, or four", "prior_box_param.variance")
    # TextBoxes follows each prior with a copy at the cell's lower edge.
    heights = [param.offset, 1.0] if param.denser_prior_boxes else [param.offset]
    sizes, cuts = (each.repeat(len(heights), 0) for each in _sizes(layer))
    layer.check_size((*features.shape[2:], len(sizes), 8))

    def edges(axis: int, extent: int, step: float, offsets: Array, sides: Array) -> tuple[Value, Value]:
        """Both edges of each prior along one axis, as fractions of the image."""
        cells, whole = features.shape[axis], ops.as_value(extent or param.img_size or image.shape[axis])
        places = ops.iota(length=cells).reshape(cells, *(1,) * (5 - axis)) + offsets
        centres, halves = places * (step or param.step or whole / cells), (sides - cuts * whole) / 2
        return (centres - halves) / whole, (centres + halves) / whole

    left, right = edges(3, param.img_w, param.step_w, np.array(param.offset), sizes[:, :1])
    top, bottom = edges(2, param.img_h, param.step_h, np.resize(heights, cuts.shape), sizes[:, 1:])
    shape = *features.shape[2:], len(sizes), 1
    corners = (top, left, bottom, right) if param.yx_order else (left, top, right, bottom)
    boxes = ops.concat(*(ops.broadcast(edge, shape=shape) for edge in corners), axis=3)
    if param.clip:
        boxes = ops.clip(boxes, low=0.0, high=1.0)
    variances = ops.broadcast(ops.as_value(list(param.variance) or [0.1]), shape=boxes.shape)
    return ops.concat(*(part.reshape(1, 1, boxes.size) for part in (boxes, variances)), axis=1)
