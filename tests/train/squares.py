"""A tiny Darknet job: a red or a green square on black, to be found or to be classified."""

from pathlib import Path

import cv2
import numpy as np

from netc.frontends.darknet.cfg import read_sections
from netc.ir import Source

NAMES = "red", "green"
TRUNK = """
[convolutional] filters=8 size=4 stride=4 batch_normalize=1 activation=leaky
[maxpool] size=2 stride=2
"""
DETECTOR = f"""{TRUNK}
[convolutional] filters=16 size=3 pad=1 batch_normalize=1 activation=leaky
[convolutional] filters=7 size=1 activation=linear
[yolo] num=1 anchors=12,12 classes=2 jitter=.1
"""
CLASSIFIER = f"{TRUNK} [convolutional] filters=2 size=1 activation=linear [avgpool] [softmax]"


def write_cfg(layers=DETECTOR, path="net.cfg", **options):
    options = {"batch": 8, "width": 32, "height": 32, "channels": 3, "max_batches": 3} | options
    lines = ["[net]", *(f"{key}={value}" for key, value in options.items()), *layers.split()]
    Path(path).write_text("\n".join(lines) + "\n")
    return path


def sections(options, head="[yolo]"):
    return read_sections(
        Source("net.cfg", "\n".join(f"[net] {options} channels=3 width=64 {head}".split()).encode())
    )


def write_data(count=8, folder="pictures", **keys):
    """Pictures of 64 x 48 with one square each, their label files, and obj.data."""
    random, paths = np.random.default_rng(0), []
    for name in folder, "backup":
        Path(name).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        label, (left, top) = number % 2, random.integers(2, (38, 26))
        picture = np.zeros((48, 64, 3), np.uint8)
        picture[top : top + 20, left : left + 24, 2 - label] = 255
        paths.append(path := Path(folder, f"{NAMES[label]}_{number}.png"))
        path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
        path.with_suffix(".txt").write_text(
            f"{label} {(left + 12) / 64} {(top + 10) / 48} {24 / 64} {20 / 48}\n"
        )
    Path("list.txt").write_text("".join(f"{path.as_posix()}\n" for path in paths), "utf-8")
    Path("obj.names").write_text("\n".join(NAMES))
    keys = {
        "classes": 2,
        "train": "list.txt",
        "valid": "list.txt",
        "names": "obj.names",
        "backup": "backup",
    } | keys
    Path("obj.data").write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))
    return "obj.data"


def seen(path):
    return int(np.fromfile(path, np.uint64, 1, offset=12)[0])
