"""Contact sheets: pictures with their labels as the files have them, and as the net gets them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from netc.data.darknet.cache import PictureCache
from netc.data.darknet.labels import BoxLabels
from netc.data.darknet.loader import Loader
from netc.errors import require
from netc.graph import Array
from netc.graph.integers import ceil_div
from netc.pictures import Size
from netc.vision import media

COLUMNS, TILES = 4, 16

_SIDE, _GAP = 480, 4  # In pixels: a tile's longer side, and the space around it.
_MOST_CONSIDERED = 2000


def label_sheet(labels: BoxLabels, names: Sequence[str]) -> Array:
    """Pictures from all over the list. Those that show a class for the first time come first."""
    listing, rng = labels.listing, np.random.default_rng(0)
    order, firsts = rng.permutation(len(listing))[:_MOST_CONSIDERED].tolist(), dict[float, int]()
    for index in order:
        rows = listing.damage.attempt(index, partial(labels, index))
        for label in () if rows is None else rows[:, 4]:
            firsts.setdefault(label, index)
    decode = partial(PictureCache().read, least=(_SIDE, _SIDE))
    chosen = list(dict.fromkeys([*firsts.values(), *order]))[:TILES]
    drawn = filter(None, (listing.read(index, labels, decode) for index in chosen))
    return _sheet([_with_boxes(picture, rows, names) for picture, rows in drawn])


def batch_sheet(loader: Loader, names: Sequence[str], size: Size) -> Array:
    """A row from each of several batches. As in training, half of them are mixed if the cfg says so."""
    rng, tiles = np.random.default_rng(0), []
    for number in range(TILES):
        picture, truth = loader.sample(size, bool(number // COLUMNS % 2), rng)
        if picture.ndim == 2:
            picture = np.dstack([picture] * 3)
        # A classifier's picture gets one box, around all of it.
        rows = truth[truth[:, 0] > 0] if truth.ndim == 2 else np.array([[0.5, 0.5, 1, 1, truth.argmax()]])
        tiles.append(_with_boxes(picture, rows, names))
    return _sheet(tiles)


def scaled(picture: Array, side: int) -> Array:
    """With a longer side of so many pixels."""
    cv2, zoom = require("cv2"), side / max(picture.shape[:2])
    sides = [max(round(each * zoom), 1) for each in picture.shape[1::-1]]
    return np.asarray(
        cv2.resize(picture, sides, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    )


def _with_boxes(picture: Array, rows: Array, names: Sequence[str]) -> Array:
    classes = rows[:, 4].astype(int).tolist()
    return media.draw(scaled(picture, _SIDE), rows[:, :4], classes, [names[label] for label in classes])


def _sheet(tiles: Sequence[Array]) -> Array:
    height, width = (max((tile.shape[axis] for tile in tiles), default=0) + _GAP for axis in (0, 1))
    shape = ceil_div(len(tiles), COLUMNS) * height + _GAP, min(len(tiles), COLUMNS) * width + _GAP, 3
    sheet = np.full(shape, 255, np.uint8)
    for number, tile in enumerate(tiles):
        top, left = number // COLUMNS * height + _GAP, number % COLUMNS * width + _GAP
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet
