"""A program that loads pjreddie's library itself: `python own_wrapper.py LIBRARY` writes results.json."""

import json
import sys
from ctypes import CDLL, POINTER, RTLD_GLOBAL, Structure, byref, c_char_p, c_float, c_int, c_void_p
from pathlib import Path


class Found(Structure):
    _fields_ = (
        ("bbox", c_float * 4),
        ("classes", c_int),
        *(("prob", POINTER(c_float)), ("mask", POINTER(c_float))),
        *(("objectness", c_float), ("sort_class", c_int)),
    )


class Picture(Structure):
    _fields_ = ("w", c_int), ("h", c_int), ("c", c_int), ("data", POINTER(c_float))


def declared(name, result, *arguments):
    function = getattr(library, name)
    function.restype, function.argtypes = result, arguments
    return function


library = CDLL(sys.argv[1], RTLD_GLOBAL)
load = declared("load_network", c_void_p, c_char_p, c_char_p, c_int)
read = declared("load_image_color", Picture, c_char_p, c_int, c_int)
predict = declared("network_predict_image", POINTER(c_float), c_void_p, Picture)
boxes = declared(
    "get_network_boxes", POINTER(Found), c_void_p, c_int, c_int, c_float, c_float, c_void_p, c_int, c_void_p
)
declared("train_network", c_float, c_void_p)

results, picture, count = {}, read(b"a.png", 0, 0), c_int()
for name in "yolo", "region":
    net = load(f"{name}.cfg".encode(), f"{name}.weights".encode(), 0)
    predict(net, picture)
    for nms in "do_nms_obj", "do_nms_sort":
        found = boxes(net, picture.w, picture.h, 0.2, 0.5, None, 0, byref(count))
        declared(nms, None, POINTER(Found), c_int, c_int, c_float)(found, count, 3, 0.3)
        results[f"{name} {nms}"] = [
            [label, each.prob[label], *each.bbox]
            for each in found[: count.value]
            for label in range(3)
            if each.prob[label]
        ]
declared("rgbgr_image", None, Picture)(small := read(b"a.png", 9, 7))
results["pixels"] = declared("letterbox_image", Picture, Picture, c_int, c_int)(small, 6, 8).data[: 6 * 8 * 3]
results["scores"] = predict(load(b"classifier.cfg", b"classifier.weights", 0), picture)[:3]
Path("results.json").write_text(json.dumps(results))
