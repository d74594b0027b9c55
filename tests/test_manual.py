"""The manual's `sh` and `python` blocks run, in order, in a folder that holds only the examples."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

import netc
from netc import to_caffe
from tests.train.squares import CLASSIFIER, DETECTOR, NAMES, write_cfg, write_data

ROOT = Path(__file__).parents[1]
RUNNERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}


def run_page(page, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    }
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)

    assert blocks
    for language, code in blocks:
        subprocess.run([*RUNNERS[language], code], cwd=folder, env=environment, check=True)


@pytest.mark.parametrize(
    "page",
    [
        "docs/converting.md",
        "docs/library.md",
        "docs/targets.md",
        "docs/opencv.md",
        "README.md",
        "docs/modules.md",
        "docs/training.md",
    ],
)
def test_the_commands_and_snippets_run(page, tmp_path):
    run_page(page, tmp_path)


def test_those_for_pictures_run_with_tiny_nets_in_place_of_the_published_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data(2, "photos")
    picture = cv2.imread("photos/red_0.png")
    cv2.imwrite("dog.jpg", picture)
    video = cv2.VideoWriter("street.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 5, picture.shape[1::-1])
    video.write(picture)
    video.release()
    for label in Path("photos").glob("*.txt"):
        label.unlink()
    for name, layers, names in ("yolov4-tiny", DETECTOR, "coco"), ("darknet19", CLASSIFIER, "imagenet"):
        netc.solver(write_cfg(layers, f"{name}.cfg"), backend="onnxruntime").save(f"{name}.weights")
        Path(f"{names}.names").write_text("\n".join(NAMES))
    to_caffe.save(netc.load("darknet19.cfg", "darknet19.weights"), "deploy.prototxt", "net.caffemodel")

    run_page("docs/detecting.md", tmp_path)

    assert Path("boxes.jpg").exists() and Path("boxes.mp4").exists()
    assert isinstance(json.loads(Path("boxes.json").read_text()), list)
