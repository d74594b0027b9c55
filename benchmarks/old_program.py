"""An OpenCV 4 program, which runs as it is or with its import changed. It prints its frames' times as JSON.

Usage: old_program.py MODULE MODEL WEIGHTS HEIGHT WIDTH STEP FRAMES SECONDS
It ends after so many FRAMES or SECONDS. With a STEP, each frame has a size of its own, in such steps.
"""

import importlib
import itertools
import json
import sys
import time

import numpy as np


def sizes(height: int, width: int, step: int) -> list[tuple[int, int]]:
    """Widths and heights from half to one and a half times these, in a seeded order."""
    if not step:
        return [(width, height)]
    sides = (range(n - n // 2 // step * step, n + n // 2 + 1, step) for n in (width, height))
    grid = [*itertools.product(*sides)]
    return [grid[i] for i in np.random.default_rng(0).permutation(len(grid))]


def main() -> None:
    module, model, weights, *numbers = sys.argv[1:]
    height, width, step, frames, limit = map(int, numbers)
    cv2 = importlib.import_module(module)
    net = cv2.dnn.readNet(weights, model)
    picture = np.random.default_rng(0).integers(0, 255, (480, 640, 3), np.uint8)
    seconds: list[float] = []
    end = time.perf_counter() + limit
    for size in itertools.islice(itertools.cycle(sizes(height, width, step)), frames):
        start = time.perf_counter()
        net.setInput(cv2.dnn.blobFromImage(picture, 1 / 255, size))
        net.forward(net.getUnconnectedOutLayersNames())
        seconds.append(time.perf_counter() - start)
        if start > end:
            break
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
