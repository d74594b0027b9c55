"""Reading text from a sequence of scores, by connectionist temporal classification (CTC)."""

from netc.graph import Value, ops
from netc.layers.caffe.selection import first_largest
from netc.layers.caffe.shaping import shifted
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def _running_sums(x: Value) -> Value:
    """Along the rows of a matrix."""
    steps = ops.iota(length=x.shape[1])
    return x @ (steps.reshape(x.shape[1], 1) < steps + 1)


def _going_on(layer: Layer, indicators: Value, steps: int, streams: int) -> Value:
    """[streams, steps]: 1 until a sequence ends, which is at its first indicator of 0 after step 0."""
    if indicators.shape != (steps, streams):
        cause = f"needs indicators of {[steps, streams]} as its second bottom, not {list(indicators.shape)}"
        raise layer.error(cause, "bottom.1", "If those are labels, remove them: netc only decodes.")
    ends = ops.equal(indicators.transpose(1, 0), 0) * (ops.iota(length=steps) > 0)
    return ops.equal(_running_sums(ends), 0)


@lowers("CTCGreedyDecoder")
def ctc_greedy_decoder(layer: Layer, scores: Value, indicators: Value | None = None) -> Value:
    """The best labels of [T, N, C] without blanks and repeats: [N, T, 1, 1], filled up with -1 (OCR)."""
    param = layer.proto.ctc_decoder_param
    layer.check_rank(scores, 3)
    steps, streams, classes = scores.shape[:3]
    layer.check_size((streams, steps, steps))
    # The blank is the first class in caffe_ocr, and the last in the forks that take indicators.
    blank = param.blank_index if param.HasField("blank_index") or indicators is None else -1
    scores = ops.stop_gradient(scores).reshape(steps, streams, classes)
    labels = first_largest(scores, 2).reshape(steps, streams).transpose(1, 0)

    kept = 1 - ops.equal(labels, classes - 1 if blank < 0 else blank)
    if param.ctc_merge_repeated:
        kept *= 1 - ops.equal(labels, shifted(labels, 1, -1, steps, margin=0, fill=-1))
    if indicators is not None:
        kept *= _going_on(layer, ops.stop_gradient(indicators), steps, streams)
    places = (_running_sums(kept) - 1).reshape(streams, 1, steps)
    lands_at = ops.equal(places, ops.iota(length=steps).reshape(steps, 1))
    found = ops.reduce_sum(lands_at * ((labels + 1) * kept).reshape(streams, 1, steps), axes=(2,))
    return (found - 1).reshape(streams, steps, 1, 1)
