"""A job's updates on 12-megapixel photographs, beside those on the same pictures at the net's size.

The two take turns in one process, after a first pass over the pictures.
"""

import time
from argparse import ArgumentParser
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import netc
from netc.data.darknet import DataFile
from netc.data.darknet.job import Job
from netc.train import Solver

PHOTOGRAPH = 4000, 3000
PICTURES, ROUNDS, UPDATES = 32, 3, 6


def write_data(job: Job, folder: Path, sides: tuple[int, int]) -> Path:
    """Some of the job's pictures at another size, with noise like a sensor's."""
    folder.mkdir()
    data, noise = (
        DataFile(job.folder),
        np.random.default_rng(0).integers(8, size=(*sides[::-1], 3), dtype=np.uint8),
    )
    for number, path in enumerate(data.listing("train").paths[:PICTURES]):
        cv2.imwrite(f"{folder}/{number}.jpg", cv2.add(cv2.resize(cv2.imread(path), sides), noise))
        (folder / f"{number}.txt").write_bytes(Path(path).with_suffix(".txt").read_bytes())
    (folder / "list.txt").write_text("\n".join(map(str, folder.glob("*.jpg"))))
    (folder / "obj.data").write_text(f"classes={data.classes}\ntrain={folder / 'list.txt'}")
    return folder / "obj.data"


def seconds(solver: Solver, updates: int) -> float:
    """For one update. As many batches are ready at the end as at the start."""
    start = time.perf_counter()
    for _ in range(updates):
        solver.step()
    solver.pause_loading()
    return (time.perf_counter() - start) / updates


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path, help="a folder that netc new has made")
    job = Job(parser.parse_args().job)
    rows, _, height, width = netc.load(job.cfg, phase="train").declared_inputs["data"]
    with TemporaryDirectory() as scratch:
        solvers = {
            sides: netc.solver(
                job.cfg, job.start, data=write_data(job, Path(scratch, name), sides), backend="tvm"
            )
            for name, sides in (("small", (width, height)), ("large", PHOTOGRAPH))
        }
        for solver in solvers.values():
            seconds(solver, PICTURES // rows)
        times = [[seconds(solver, UPDATES) for solver in solvers.values()] for _ in range(ROUNDS)]
    small, large = map(mean, zip(*times, strict=True))
    print(f"{small:.3f} s at {width} x {height}, {large:.3f} s at 12 megapixels: {large / small:.2f}x")


if __name__ == "__main__":
    main()
