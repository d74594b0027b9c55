"""A whole block of DenseNet as one layer."""

from collections.abc import Sequence

from netc.graph import Shape, Value, Window, ops
from netc.layers.caffe.normalization import standardized
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def _blobs(
    layer: Layer, filters: Sequence[Shape], vectors: Sequence[Shape]
) -> tuple[list[Value], list[tuple[Value, ...]]]:
    """Each transition's filters, and its scale, shift, mean and variance. The file has them kind by kind."""
    param = layer.proto.denseblock_param
    weights = [layer.blob(shape, param.Filter_Filler) for shape in filters]
    affine = [
        [layer.blob(shape, f) for shape in vectors] for f in (param.BN_Scaler_Filler, param.BN_Bias_Filler)
    ]
    statistics = [[layer.blob(shape, first, learned=False) for shape in vectors] for first in (0.0, 1.0)]
    return weights, list(zip(*affine, *statistics, strict=True))


@lowers("DenseBlock")
def dense_block(layer: Layer, x: Value) -> Value:
    """Rounds of batch norm, ReLU and convolution, each of which adds channels. Only in TEST (caffe_ocr)."""
    param = layer.proto.denseblock_param
    layer.check_rank(x, 4, 4)
    if layer.training:
        raise layer.error("runs only in TEST", remedy="To train it, write its rounds as layers of their own.")
    rounds, growth = (layer.positive(f"denseblock_param.{key}") for key in ("numTransition", "growthRate"))
    layer.check_unrolled(rounds, "transitions")
    widths = [x.shape[1] + growth * index for index in range(rounds)]
    vectors = [(1, width, 1, 1) for width in widths]
    if param.use_BC:
        wide, norms = _blobs(layer, [(growth, 4 * growth, 3, 3)] * rounds, vectors)
        narrow, inner = _blobs(
            layer, [(4 * growth, n, 1, 1) for n in widths], [(1, 4 * growth, 1, 1)] * rounds
        )
        stages = [zip(narrow, norms, strict=True), zip(wide, inner, strict=True)]
    else:
        stages = [zip(*_blobs(layer, [(growth, n, 3, 3) for n in widths], vectors), strict=True)]
    # Training on a CPU keeps sums of the statistics, with this weight. A GPU keeps means, and leaves it 0.
    weight = ops.stop_gradient(layer.blob((1,), learned=False))
    share = ops.where(weight, 1 / weight, 1)

    for transition in zip(*stages, strict=True):
        y = x
        for filters, (scale, shift, mean, variance) in transition:
            y = ops.relu(standardized(y, mean * share, variance * share, 1e-5) * scale + shift)
            y = ops.conv(y, filters, window=Window.of(filters.shape[2:], before=filters.shape[2] // 2))
        x = ops.concat(x, y, axis=1)
    return x
