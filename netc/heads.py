"""A net's head: what its last layers say about its results."""

from netc.proto.schema import LayerParameter


def diou_beta(detections: LayerParameter) -> float | None:
    """The exponent of the distance-IoU in a Detections layer's NMS, or None for plain IoU."""
    settings = detections.detections_param
    # Despite its name, greedynms also subtracts the distance (diounms_sort in box.c).
    return {"greedynms": 0.6, "diounms": settings.beta_nms}.get(settings.nms_kind)
