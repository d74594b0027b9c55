"""Pictures of a blue and a red rectangle, with VOC's XML."""

from pathlib import Path

import cv2
import numpy as np

COLOURS = {"blue": (200, 60, 40), "red": (40, 60, 200)}
_CORNERS = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
_OBJECT = f"<object><name>{{}}</name><bndbox>{_CORNERS}</bndbox></object>"


def write_voc(count, folder="voc", sides=(14, 25), colours=2):
    """Pictures of 64 x 48. For each one's name, rows of a label and the corners in pixels."""
    Path(folder).mkdir(parents=True)
    rng, objects = np.random.default_rng(count), {}
    for number in range(count):
        picture, rows, text = rng.integers(20, 40, (48, 64, 3), np.uint8), [], ""
        for label, (half, name) in enumerate(
            zip(rng.permutation(2), list(COLOURS)[:colours], strict=False), 1
        ):
            width, height = rng.integers(*sides, 2)
            x, y = 32 * half + rng.integers(33 - width), rng.integers(49 - height)
            picture[y : y + height, x : x + width] = COLOURS[name]
            rows.append([label, x, y, x + width, y + height])
            text += _OBJECT.format(name, *rows[-1][1:])
        cv2.imwrite(f"{folder}/{number}.png", picture)
        size = "<size><width>64</width><height>48</height></size>"
        Path(folder, f"{number}.xml").write_text(f"<annotation>{size}{text}</annotation>")
        objects[f"{number}.png"] = rows
    return objects
