"""Draw a small data set into build/shapes: discs, squares, triangles and crosses, on noise."""

from pathlib import Path

import cv2
import numpy as np

FOLDER = Path("build/shapes")
SIZE = 32
SUBPIXELS = 4  # OpenCV takes coordinates with this many binary places.

# For each class, the angles of its corners in turns, and their distances from the centre.
OUTLINES = {
    "disc": (np.arange(24) / 24, 1),
    "square": (np.arange(4) / 4, 1),
    "triangle": (np.arange(3) / 3, 1),
    "cross": (np.repeat(np.arange(4) / 4, 3) + np.tile([-0.04, 0.04, 0.125], 4), np.tile([1, 1, 0.35], 4)),
}


def picture(name: str, random: np.random.Generator) -> np.ndarray:
    turns, reach = OUTLINES[name]
    corners = random.uniform(8, 12) * reach * np.exp(2j * np.pi * (turns + random.random()))
    points = np.stack([corners.real, corners.imag], 1) + random.uniform(12, SIZE - 12, 2)
    pixels = random.integers(0, 80, (SIZE, SIZE), np.uint8)
    shade = int(random.integers(150, 256))
    return cv2.fillPoly(pixels, [np.int32(points * 2**SUBPIXELS)], shade, cv2.LINE_AA, SUBPIXELS)


def main() -> None:
    random, names = np.random.default_rng(0), list(OUTLINES)
    for part, count in ("train", 4000), ("test", 500):
        (FOLDER / part).mkdir(parents=True, exist_ok=True)
        lines = []
        for number, label in enumerate(random.integers(len(names), size=count)):
            path = FOLDER / part / f"{number}.png"
            cv2.imwrite(str(path), picture(names[label], random))
            lines.append(f"{path} {label}\n")
        (FOLDER / f"{part}.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
