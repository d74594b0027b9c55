"""The optimizer's histories in a file beside the weights, which have no room for them."""

import numpy as np

from netc.files import reading, writing
from netc.graph import Array
from netc.train.log import log


def save(path: str, histories: list[Array], seen: int, age: int) -> None:
    """As an .npz. They go with weights that have `seen` so many pictures, and sum up `age` updates."""
    with writing(path) as file:
        np.savez(file, *histories, seen=seen, age=age)


def restore(path: str, histories: list[Array], seen: int) -> int | None:
    """Fill the histories and give their age, if the file goes with these weights and this update rule."""
    try:
        with reading(path) as file, np.load(file) as stored:
            age, its_seen = int(stored["age"]), int(stored["seen"])
            arrays = [stored[name].astype(np.float32) for name in stored if name.startswith("arr_")]
    except Exception:  # NumPy passes on the errors of zipfile, zlib and its own parser.
        log.warning('"%s" is damaged, so the momentum starts again.', path)
        return None
    fits = [x.shape for x in arrays] == [x.shape for x in histories]
    if not (fits and its_seen == seen and all(np.isfinite(x).all() for x in arrays)):
        return None
    for history, array in zip(histories, arrays, strict=True):
        history[...] = array
    return age
