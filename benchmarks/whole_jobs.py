"""What a user waits for: whole processes with default settings, on all cores, from a cold cache.

video     an OpenCV 4 program beside its port, on one picture and on a video
sizes     the same on sizes that never repeat, and what a new size costs TVM
first     the first result on TVM, with an empty PATH, beside ONNX Runtime's
resizing  300 updates under random=1, beside as many at one size of the same mean area
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean, mean, median

import numpy as np

from benchmarks import old_program
from benchmarks.nets import Model, parser_for

VIDEO_SECONDS = 30
NEW_SIZES = 150
UPDATES = 300
FOREVER = 10**9

Row = dict[str, float]


@dataclass(frozen=True)
class Process:
    seconds: float
    megabytes: float
    output: str


def timed(*command: object, cache: Path | None = None, **environment: str) -> Process:
    """Without a `cache` of compiled kernels, it gets an empty one."""
    with tempfile.TemporaryDirectory() as cold, tempfile.TemporaryFile("w+") as output:
        environment = {**os.environ, "NETC_CACHE": str(cache or cold), **environment}
        start = time.perf_counter()
        child = subprocess.Popen([*map(str, command)], stdout=output, stderr=output, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    assert not child.returncode, text
    return Process(seconds, usage.ru_maxrss / 1024, text)


def _ports(
    model: Model, folder: Path, args: argparse.Namespace, step: int, frames: int
) -> Iterator[tuple[float, list[float]]]:
    """The whole time and each frame's, on OpenCV 4 and then, for as many frames, on the drop-in."""
    weights, limit = model.write_weights(folder), VIDEO_SECONDS
    for python, module in (args.opencv4, "cv2"), (sys.executable, "netc.opencv"):
        done = timed(
            python, old_program.__file__, module, model.path, weights, *model.shape[2:], step, frames, limit
        )
        seconds = json.loads(done.output.splitlines()[-1])
        frames, limit = len(seconds), FOREVER
        yield done.seconds, seconds


def _late_speedup(theirs: list[float], ours: list[float]) -> float:
    late = len(ours) * 3 // 4
    return mean(theirs[late:]) / mean(ours[late:])


def video(model: Model, folder: Path, args: argparse.Namespace) -> Row:
    pictures = [[seconds for seconds, _ in _ports(model, folder, args, 0, 1)] for _ in range(3)]
    (theirs, their_frames), (ours, our_frames) = _ports(model, folder, args, 0, FOREVER)
    return {
        "Picture, OpenCV 4, s": median(pair[0] for pair in pictures),
        "Picture, netc, s": median(pair[1] for pair in pictures),
        "Video, OpenCV 4, s": theirs,
        "Video, netc, s": ours,
        "In all, ×": theirs / ours,
        "Last quarter, ×": _late_speedup(their_frames, our_frames),
    }


def sizes(model: Model, folder: Path, args: argparse.Namespace) -> Row:
    step = 32 if model.is_cfg else 1
    (theirs, their_frames), (ours, our_frames) = _ports(model, folder, args, step, NEW_SIZES)
    net = model.net()
    (name,) = net.inputs
    module, extra = replace(net, inputs={name: (*model.shape[:2], "H", "W")}).compile("tvm"), []
    for width, height in old_program.sizes(*model.shape[2:], step)[:NEW_SIZES]:
        x, seconds = {name: np.ones((*model.shape[:2], height, width), np.float32)}, []
        for _ in range(2):
            start = time.perf_counter()
            module.run(x)
            seconds.append(time.perf_counter() - start)
        extra.append(1e3 * (seconds[0] - seconds[1]))
    late = extra[len(extra) // 4 :]
    return {
        "OpenCV 4, s": theirs,
        "netc, s": ours,
        "Last quarter, ×": _late_speedup(their_frames, our_frames),
        "New size on TVM, median ms": median(late),
        "Mean": mean(late),
    }


def first(model: Model, folder: Path, _: argparse.Namespace) -> Row:
    np.save(folder / "in.npy", model.noise())
    command = (
        sys.executable,
        "-m",
        "netc",
        "run",
        model.path,
        "-w",
        model.write_weights(folder),
        "-i",
        folder / "in.npy",
    )
    rounds = []
    for number in range(3):
        tvm = [
            timed(*command, "--backend", "tvm", cache=folder / f"cache{number}", PATH="") for _ in range(2)
        ]
        rounds.append([timed(*command, "--backend", "onnxruntime"), *tvm])
    portable, cold, cached = (median(each.seconds for each in column) for column in zip(*rounds, strict=True))
    return {
        "ONNX Runtime, s": portable,
        "TVM, s": cold,
        "Cached, s": cached,
        "TVM, ×": cold / portable,
        "Cached, ×": cached / portable,
        "TVM's peak, MB": max(each.megabytes for _, *tvm in rounds for each in tvm),
    }


def resizing(model: Model, folder: Path, _: argparse.Namespace) -> Row:
    def train(height: int, width: int, random: bool) -> Process:
        data = model.write_pictures(job := Path(tempfile.mkdtemp(dir=folder)))
        cfg = replace(model, shape=(*model.shape[:2], height, width)).write_solver(job, max_batches=UPDATES)
        cfg.write_text(re.sub(r"(?m)^\[(yolo|region)\]", rf"\g<0>\nrandom={random:d}", cfg.read_text()))
        return timed(sys.executable, "-m", "netc", "train", data, cfg, "--seed", 0)

    varied, areas = train(*model.shape[2:], random=True), []
    for line in varied.output.splitlines():
        if resized := re.match(r"Resizing to (\d+) x (\d+)", line):
            area = int(resized[1]) * int(resized[2])
        elif re.match(r" ?\d+: ", line):
            areas.append(area)
    zoom = np.sqrt(mean(areas) / np.prod(model.shape[2:]))
    height, width = (round(side * zoom / 32) * 32 for side in model.shape[2:])
    fixed = train(height, width, random=False).seconds
    return {
        "random=1, s": varied.seconds,
        "One size, s": fixed,
        "Areas, ×": mean(areas) / height / width,
        "Times, ×": varied.seconds / fixed,
    }


JOBS = {job.__name__: job for job in (video, sizes, first, resizing)}


def main() -> None:
    parser = parser_for(__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("models", nargs="+", type=Model.parse, metavar="MODEL")
    parser.add_argument("--opencv4", metavar="PYTHON", help="a Python that has OpenCV 4, for video and sizes")
    args = parser.parse_args()
    if args.job in ("video", "sizes") and not args.opencv4:
        parser.error(f"{args.job} needs --opencv4")

    rows: list[Row] = []
    for model in args.models:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(row := JOBS[args.job](model, Path(folder), args))
        if len(rows) == 1:
            print("| Net |", " | ".join(row), "|\n|---|" + "---:|" * len(row))
        print(f"| {model} |", " | ".join(f"{x:.2f}" for x in row.values()), "|", flush=True)
    means = (
        f"{geometric_mean(row[key] for row in rows):.2f}" if key.endswith("×") else "" for key in rows[0]
    )
    print("| Geometric mean |", " | ".join(means), "|")


if __name__ == "__main__":
    main()
