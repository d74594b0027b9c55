"""Real Darknet on the files of the working folder: `python oracle.py LIBRARY FUNCTION`."""

import ctypes
import sys
from pathlib import Path

import numpy as np

FLOATS = ctypes.POINTER(ctypes.c_float)


class Image(ctypes.Structure):
    _fields_ = [("w", ctypes.c_int), ("h", ctypes.c_int), ("c", ctypes.c_int), ("data", FLOATS)]


def predict(library):
    """NAME.cfg, NAME.weights and NAME.in.npy give NAME.out.npy, of the size of NAME.like.npy."""
    library.load_network.restype = ctypes.c_void_p
    library.network_predict.restype = FLOATS
    for cfg in Path().glob("*.cfg"):
        net = library.load_network(bytes(cfg), bytes(cfg.with_suffix(".weights")), 0)
        x, like = np.load(cfg.with_suffix(".in.npy")), np.load(cfg.with_suffix(".like.npy"))
        y = library.network_predict(ctypes.c_void_p(net), x.ctypes.data_as(FLOATS))
        np.save(cfg.with_suffix(".out.npy"), np.ctypeslib.as_array(y, like.shape))


def fit(library):
    """The planes and the frame in NAME.npz give NAME.stretch.npy and NAME.letterbox.npy."""
    for path in Path().glob("*.npz"):
        planes, (height, width) = np.load(path)["planes"], np.load(path)["frame"].tolist()
        for name, function in ("stretch", library.resize_image), ("letterbox", library.letterbox_image):
            function.restype = Image
            result = function(Image(*planes.shape[::-1], planes.ctypes.data_as(FLOATS)), width, height)
            np.save(path.with_suffix(f".{name}.npy"), np.ctypeslib.as_array(result.data, (3, height, width)))


if __name__ == "__main__":
    {"predict": predict, "fit": fit}[sys.argv[2]](ctypes.CDLL(sys.argv[1]))
