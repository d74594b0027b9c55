"""Darknet's commands on weights, its demos and its printed results, beside real Darknet where it has them."""

import io
import json
import re
import subprocess
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from netc.cli import main
from netc.cli.common.darknet import translated
from netc.vision.media import video
from tests.frontends.darknet.nets import cfg, forward, weights_for
from tests.train.squares import write_cfg, write_data

SIZE = "width=32 height=24 channels=3"
TRUNK = (
    "[convolutional] filters=8 size=3 stride=4 batch_normalize=1 activation=leaky"
    " [convolutional] filters=8 size=3 pad=1 groups=2 stride=2 batch_normalize=1 activation=leaky"
)
MODELS = {
    "yolo": f"{TRUNK} [convolutional] filters=16 activation=linear [yolo] classes=3 num=2 anchors=9,9,14,8",
    "net": f"{TRUNK} [connected] output=3 activation=linear [softmax]",
}
YOLO = "a.data yolo.cfg yolo.weights"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, words in MODELS.items():
        Path(f"{name}.cfg").write_bytes(text := cfg(words, SIZE))
        Path(f"{name}.weights").write_bytes(weights_for(text, version=(0, 2, 0)))
    Path("a.names").write_text("ant\nbee\ncow\n")
    Path("a.data").write_text("classes=3\nnames=a.names\ntop=2\n")
    cv2.imwrite("a.png", picture := np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))
    writer = cv2.VideoWriter("a.avi", cv2.VideoWriter.fourcc(*"MJPG"), 5, (64, 48))
    for _ in range(3):
        writer.write(picture)
    writer.release()


@pytest.fixture
def netc(capsys, monkeypatch):
    def run(line, stdin="", status=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        ended, printed = main(line.split()), capsys.readouterr()
        assert ended == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture
def real(darknet):
    def run(line, stdin=""):
        return subprocess.run([darknet, *line.split()], input=stdin, capture_output=True, text=True).stdout

    return run


def without_times(text):
    return re.sub(r"in [\d.]+ ", "in T ", text)


@pytest.mark.parametrize(
    "line",
    [
        "average net.cfg {} net.weights b.weights",
        "rgbgr net.cfg net.weights {}",
        "denormalize net.cfg net.weights {}",
    ],
)
def test_new_weights_are_darknets(netc, real, line):
    Path("b.weights").write_bytes(weights_for(Path("net.cfg").read_bytes(), version=(0, 2, 0), seed=1))

    real(line.format("theirs"))
    netc(line.format("ours"))

    assert Path("ours").read_bytes()[:20] == Path("theirs").read_bytes()[:20]
    assert_allclose(*(np.fromfile(name, "<f4", offset=20) for name in ("ours", "theirs")), atol=1e-6)
    assert "being read" in netc(line.format("net.weights"), status=1)


def test_denormalized_weights_give_the_same_without_batch_norm(netc):
    words = "[deconvolutional] filters=4 size=2 batch_normalize=1 [batchnorm]"
    words += " [connected] output=3 batch_normalize=1"
    Path("b.cfg").write_bytes(text := cfg(words))
    Path("b.weights").write_bytes(weights := weights_for(text, version=(0, 2, 0)))
    x = np.random.default_rng(0).random((1, 3, 8, 8))

    netc("denormalize b.cfg b.weights c.weights")

    plain = text.replace(b"batch_normalize=1", b"")
    assert_allclose(forward(plain, Path("c.weights").read_bytes(), x), forward(text, weights, x), atol=1e-5)


def test_ops_and_speed_print_darknets_lines(netc, real):
    assert netc("ops yolo.cfg") == real("ops yolo.cfg") and netc("ops net.cfg") == real("ops net.cfg")
    ours, theirs = netc("speed net.cfg 3 -nogpu --backend onnxruntime"), real("speed net.cfg 3")
    assert re.sub(r"\d+\.\d+", "X", ours) == re.sub(r"\d+\.\d+", "X", theirs)


@pytest.mark.parametrize("channels", [2, 3])
def test_visualize_draws_darknets_pictures(netc, real, channels, monkeypatch):
    Path("b.cfg").write_bytes(text := cfg(TRUNK, f"width=32 height=24 channels={channels}"))
    Path("b.weights").write_bytes(weights_for(text, version=(0, 2, 0)))
    monkeypatch.setenv("QT_QPA_PLATFORM", "absent")  # Darknet saves one picture, and ends at its window.
    real("visualize b.cfg b.weights")
    theirs = cv2.imread("Layer 0.jpg", cv2.IMREAD_GRAYSCALE).astype(float)

    assert "--overwrite" in netc("visualize b.cfg b.weights", status=1)
    netc("visualize b.cfg b.weights --overwrite")

    assert abs(cv2.imread("Layer 0.jpg", cv2.IMREAD_GRAYSCALE) - theirs).mean() < 10  # Its JPEGs are coarse.
    assert cv2.imread("Layer 1.jpg").shape[:2] == (8 * 4 - 1, 4 * 4 - 1)


@pytest.mark.parametrize(
    "line", [f"detector test {YOLO} -thresh .2 -out drawn", "classifier predict a.data net.cfg net.weights"]
)
def test_pjreddies_words_for_a_list_of_pictures(netc, real, line):
    Path("data/labels").mkdir(parents=True)  # Darknet draws its captions from pictures of letters.
    for name in (f"data/labels/{letter}_{size}.png" for letter in range(32, 127) for size in range(8)):
        Path(name).symlink_to(Path("a.png").absolute())

    theirs = real(line, "a.png\na.png\n")
    ours = netc(line, "a.png\na.png\n")

    def answers(text):  # Darknet's order of boxes goes by scores that NMS has since erased.
        return [sorted(answer.split("\n")) for answer in without_times(text).split("Enter Image Path: ")]

    assert answers(ours) == answers(theirs) and theirs.count("%") > 3


def test_alexeyabs_flags_get_his_words_and_boxes_from_left_to_right(netc):
    out = netc(f"detector test {YOLO} -dont-show -ext_output --skipclasses 1", "a.png\n")

    heading, *boxes, last = out.split("\n")
    assert without_times(heading) == "Enter Image Path: a.png: Predicted in T milli-seconds."
    lefts = [int(re.fullmatch(r"(?:ant|cow): \d+%\t\(left_x: +(-?\d+) .*\)", box)[1]) for box in boxes]
    assert last == "Enter Image Path: " and lefts == sorted(lefts) and len({*lefts}) > 2


def test_a_detectors_demo_prints_and_writes_each_frame(netc):
    files = "-out_filename b.mp4 -json_file_output b.json -prefix frame -log b.log"

    assert netc(f"detector demo {YOLO} a.avi -ext_output {files}") == ""

    frames, log = json.loads(Path("b.json").read_text()), Path("b.log").read_text()
    screens = re.findall(r"Objects:\n\n((?:.+ \t\(left_x: .*\)\n)+)\nFPS:[\d.]+ \t AVG_FPS:[\d.]+\n", log)
    assert [screen.count("%") for screen in screens] == [len(frame["objects"]) for frame in frames]
    assert [frame["frame_id"] for frame in frames] == [1, 2, 3] and len([*video.frames("b.mp4")]) == 3
    assert Path("frame_00000003.jpg").exists() and log.endswith("input video stream closed. \n")


def test_a_classifiers_demo_needs_no_display(netc, monkeypatch):
    monkeypatch.setattr(cv2, "namedWindow", Mock(side_effect=cv2.error))
    line = "classifier demo a.data net.cfg net.weights a.avi --backend onnxruntime"

    assert len(re.findall(r"FPS: [\d.]+\n[\d.]+%: \w+\n[\d.]+%: \w+\n\n", netc(line))) == 3
    assert netc(f"{line} -benchmark -time_limit_sec 1").count("FPS") > 3


def test_darknets_training_logs_on_stdout_and_draws_in_the_working_directory(netc):
    Path("chart.png").write_text("another run's")
    line = f"detector train {write_data()} {write_cfg(max_batches=2)} --backend onnxruntime"

    assert re.search(r"^ 2: [\d.]+, [\d.]+ avg loss", netc(f"{line} -show_imgs --save-weights 1"), re.M)
    write_cfg(max_batches=3)
    netc(f"{line} backup/net_last.weights -chart mine.png -verbose")

    charts = {Path(name).read_bytes() for name in ("chart.png", "chart_net.png", "mine.png")}
    assert charts == {Path("backup/net_chart.png").read_bytes()}
    assert [path.read_text() for path in Path().glob("*.old*")] == ["another run's"]
    assert Path("aug_batches.jpg").exists() and Path("backup/net_1.weights").exists()


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("-i 1 detect a.cfg a.weights a.jpg", "detector test cfg/coco.data a.cfg a.weights a.jpg -i 1"),
        ("classify a.cfg a.weights", "classifier predict cfg/imagenet1k.data a.cfg a.weights -t 5"),
        ("-nogpu detector map a b c", "detector map a b c -nogpu"),
        ("-nogpu ops a.cfg", "ops a.cfg"),
    ],
)
def test_darknets_short_forms(theirs, ours):
    assert translated(theirs.split()) == ours.split()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"detector demo {YOLO} a.avi -c 1", "a video too"),
        (f"detector demo {YOLO} a.avi -out_filename a.avi", "being read"),
        (f"detector demo {YOLO} a.avi -json_port 8070", "opens no port"),
        (f"detector test {YOLO} a.png -prefix x", "means nothing"),
        (f"detector test {YOLO} a.png -log yolo.cfg", "being read"),
        ("average net.cfg net.weights yolo.weights", "The order is"),
    ],
)
def test_a_wrong_command_line(netc, line, message):
    assert message in netc(line, status=1)
