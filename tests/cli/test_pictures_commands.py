"""netc detect and netc classify."""

import json
import re
import signal
import struct
import subprocess
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from netc import backends, pictures
from netc.cli import main
from netc.frontends.caffe import write_caffemodel
from netc.proto.schema import BlobProto, NetParameter
from netc.vision import media
from netc.vision.media import containers, recording, video
from tests.frontends.darknet.nets import cfg, weights_for
from tests.train.job import NETC

SIZE = "width=32 height=24 channels=3"
TRUNK = "[conv] filters=8 size=3 stride=4 activation=leaky [max] stride=2"
MODELS = {
    "yolo": f"{TRUNK} [conv] filters=16 activation=linear [yolo] classes=3 num=2 anchors=9,9,14,8",
    "classifier": f"{TRUNK} [conn] output=3 activation=linear [softmax]",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, words in MODELS.items():
        Path(f"{name}.cfg").write_bytes(cfg(words, SIZE))
        Path(f"{name}.weights").write_bytes(weights_for(cfg(words, SIZE), version=(0, 2, 0)))
        Path(f"{name}.names").write_text("ant\nbee\ncow\n")
    Path("in").mkdir()
    for index in range(3):
        cv2.imwrite(f"in/{index}.png", np.random.default_rng(index).integers(0, 256, (40, 64, 3), np.uint8))


@pytest.fixture
def netc(capsys):
    def run(line, *more, status=0):
        assert main([*line.split(), *map(str, more), "--threads", "1"]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out) if "--json" in line else printed.out

    return run


@pytest.mark.parametrize("choice", ["", "--backend tvm", "--backend onnxruntime"])
def test_yolo_fastest_finds_and_draws_darknets_boxes(netc, shared, choice):
    case, dog = shared / "zoo/darknet/trained-yolo-fastest-1.1", shared / "zoo/images/dog.jpg"
    found = netc(
        f"detect --json -o out.png {choice} --names", case / "coco.names", case / "yolo-fastest-1.1.cfg", dog
    )
    expected = json.loads((case / "detections.json").read_text())["runs"][0]["boxes"]
    assert [(box["class"], box["name"]) for box in found] == [(box["class"], box["name"]) for box in expected]
    for key, tolerance in ("score", 0.02), ("box", 0.002):
        assert_allclose([box[key] for box in found], [box[key] for box in expected], atol=tolerance)

    changed = (pictures.read("out.png") != pictures.read(dog)).any(-1)
    for cx, cy, _, h in (box["box"] for box in expected):
        assert changed[round((cy + h / 2) * 576), round(cx * 768)]
    assert changed.mean() < 0.2


def test_classify_prints_what_darknet_prints(netc, darknet):
    Path("a.data").write_text("names=classifier.names\ntop=3")
    command = [darknet, "classifier", "predict", "a.data", "classifier.cfg", "classifier.weights", "in/0.png"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    theirs = re.findall(r"([\d.]+)%: (\w+)", printed)
    ours = netc("classify --json classifier.cfg classifier.weights in/0.png")
    assert [each["name"] for each in ours] == [name for _, name in theirs]
    assert_allclose([each["score"] * 100 for each in ours], [float(score) for score, _ in theirs], atol=0.006)


def test_a_folder_gives_what_its_pictures_give_and_a_bad_one_stops_nothing(netc):
    each = [box for index in range(3) for box in netc(f"detect --json yolo.cfg in/{index}.png")]
    assert each
    assert netc("detect --json yolo.cfg in") == each
    Path("in/00.jpg").write_text("lost")
    assert "00.jpg: error: this is not a picture" in netc("detect yolo.cfg in -o out", status=1)
    assert sorted(path.name for path in Path("out").iterdir()) == ["0.png", "1.png", "2.png"]


def write_video(path, frames, codec="MJPG"):
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*codec), 5, (64, 40))
    for index in range(frames):
        writer.write(cv2.imread(f"in/{index % 3}.png"))
    writer.release()


def test_a_video_is_read_and_drawn_frame_by_frame(netc):
    write_video("a.avi", 3)
    assert {box["frame"] for box in netc("detect --json yolo.cfg a.avi -o b.mp4")} == {0, 1, 2}
    assert [frame.picture.shape for frame in video.frames("b.mp4")] == [(40, 64, 3)] * 3


def test_a_folder_may_mix_videos_and_pictures_under_any_names(netc):
    write_video("in/été 1.MP4", 2, "mp4v")
    Path("in/0.png").rename("in/ein Bär.PNG")
    Path("in/1.png").rename("in/1.jfif")
    Path("in/notes.txt").touch()

    netc("detect yolo.cfg in -o out")

    assert {path.name for path in Path("out").iterdir()} == {
        "1.jfif.png",
        "2.png",
        "ein Bär.PNG",
        "été 1.MP4",
    }
    assert video.length("out/été 1.MP4") == 2


def halve(data):
    return data[: len(data) // 2]


def cut_the_end(data):
    return data[: len(data) * 9 // 10]


def blank_some_frames(data):
    start, end = len(data) * 7 // 10, len(data) * 8 // 10
    return data[:start] + bytes(end - start) + data[end:]


@pytest.mark.parametrize(
    ("name", "frames", "damage", "message"),
    [
        ("a.avi", 0, bytes, "a.avi: error: this .*video"),
        ("a.mp4", 60, halve, "a.mp4: error: this is not a video"),
        ("a.mp4", 60, blank_some_frames, r"a.mp4: error: this video is damaged after \d+ frames"),
        ("a.avi", 60, cut_the_end, r"a.avi: error: this video ends after \d+ of its 60 frames"),
        ("a.mkv", 60, cut_the_end, r"a.mkv: error: this video ends after \d+ of its 60 frames"),
    ],
)
def test_a_video_that_stops_short_fails_and_replaces_nothing(name, frames, damage, message, capsys):
    write_video(name, frames, recording.CODECS[Path(name).suffix])
    Path(name).write_bytes(damage(Path(name).read_bytes()))
    Path("out").mkdir()
    Path("out", name).write_text("earlier")

    assert main(["detect", "yolo.cfg", name, "in/0.png", "-o", "out", "--overwrite"]) == 1

    printed = capsys.readouterr()
    assert re.search(message, printed.err) and "in/0.png:" in printed.out
    assert Path("out", name).read_text() == "earlier" and Path("out/0.png").exists()


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_damaged_container_never_asks_for_more_frames_than_it_declares(name):
    write_video(name, 2, "mp4v")
    clean, rng = np.fromfile(name, np.uint8), np.random.default_rng(0)

    for _ in range(300):
        noise = rng.choice(np.uint8([0, 1, 255]), len(clean))
        np.where(rng.random(len(clean)) < 0.02, noise, clean).tofile(name)
        assert containers.least_frames(name, 2, 5) <= 2


def test_a_video_whose_edit_list_hides_its_start_is_whole():
    write_video("a.mp4", 20, "mp4v")
    data = bytearray(Path("a.mp4").read_bytes())
    ticks_a_second = struct.unpack_from(">I", data, data.rindex(b"mdhd") + 16)[0]
    struct.pack_into(">II", data, data.rindex(b"elst") + 12, 3000, ticks_a_second)  # Three seconds of four.
    struct.pack_into(">I", data, data.rindex(b"tkhd") + 24, 3000)
    Path("a.mp4").write_bytes(data)

    assert (video.length("a.mp4"), len(list(video.frames("a.mp4")))) == (20, 15)


@pytest.mark.parametrize("name", ["b.avi", "b.mkv", "b.mp4"])
def test_a_video_that_does_not_fit_on_the_disk_fails_and_replaces_nothing(netc, name):
    resource = pytest.importorskip("resource")
    write_video("a.avi", 30)
    netc(f"detect yolo.cfg a.avi -o {name}")
    earlier = Path(name).read_bytes()

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) * 9 // 10,) * 2)

    command = [*NETC, "detect", "yolo.cfg", "a.avi", "-o", name]
    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)

    assert run.returncode == 1 and "could not write all 30 frames" in run.stderr
    assert Path(name).read_bytes() == earlier


def test_drawing_into_a_folder_replaces_none_of_its_files_unless_told(netc):
    Path("out").mkdir()
    Path("out/1.png").write_text("mine")

    assert "--overwrite" in netc("detect yolo.cfg in -o out", status=1)
    assert Path("out/1.png").read_text() == "mine"
    netc("detect yolo.cfg in -o out --overwrite")
    assert pictures.read("out/1.png").shape == (40, 64, 3)


def test_json_is_closed_when_a_run_is_interrupted(monkeypatch, capsys):
    monkeypatch.setattr(media, "draw", Mock(side_effect=[pictures.read("in/0.png"), KeyboardInterrupt]))

    assert main(["detect", "yolo.cfg", "in", "-o", "out", "--json"]) == 130

    assert {box["image"] for box in json.loads(capsys.readouterr().out)} == {"in/0.png"}


def test_a_run_that_is_interrupted_keeps_the_video_so_far(netc, monkeypatch):
    write_video("a.avi", 5)
    before, picture = {*Path().iterdir()}, pictures.read("in/0.png")
    monkeypatch.setattr(media, "draw", Mock(side_effect=[picture, picture, KeyboardInterrupt]))

    netc("detect yolo.cfg a.avi -o b.mp4", status=130)

    assert len([*video.frames("b.mp4")]) == 2 and {*Path().iterdir()} - before == {Path("b.mp4")}


def test_a_job_starts_on_onnx_runtime_and_knows_its_length(netc, monkeypatch):
    write_video("short.avi", 4)
    monkeypatch.setattr(backends, "build", build := Mock(side_effect=KeyboardInterrupt))

    netc("detect yolo.cfg short.avi in/0.png", status=130)

    assert build.call_args.args[1] == backends.Target("onnxruntime", "cpu", threads=1, runs=5)


@pytest.mark.parametrize(("model", "names"), [("yolo.CFG", "yolo.NAMES"), ("yolo.cfg.txt", "yolo.names")])
def test_names_are_found_beside_a_model_of_any_spelling(netc, model, names):
    expected = netc("detect yolo.cfg in/0.png")
    Path("yolo.cfg").rename(model)
    Path("yolo.names").rename(names)

    assert netc(f"detect {model} in/0.png") == expected


def test_a_detector_refuses_another_nets_names(capsys):
    Path("yolo.names").write_text("ant\nbee\ncow\ndog")

    assert main(["detect", "yolo.cfg", "in/0.png"]) == 1

    assert "yolo.names: error: this has 4 names, but the net has 3 classes" in capsys.readouterr().err


def test_the_plain_output(netc):
    assert re.match(r"in/0.png:\n  (ant|bee|cow) \d+% +left \d+, top", netc("detect yolo.cfg in/0.png"))
    assert netc("detect yolo.cfg in/0.png --thresh 1") == "in/0.png: nothing found\n"
    assert netc("detect --json yolo.cfg in/0.png --thresh 1") == []
    assert re.fullmatch(r"in/0.png:\n  0\.\d{4}  \w+\n", netc("classify classifier.cfg in/0.png --top 1"))


def caffe_net(layers):
    source = 'layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [10, 3, 4, 4] } } }'
    Path("a.prototxt").write_text(source + layers)
    with Path("a.caffemodel").open("wb") as file:
        write_caffemodel(file, NetParameter(layer=[{"name": "x"}]), {})


@pytest.mark.parametrize("mean", ["1,2,3", "mean.binaryproto"])
def test_a_caffe_net_gets_bgr_less_the_mean(netc, mean):
    caffe_net(
        'layer { name: "y" type: "Pooling" bottom: "x" top: "y" pooling_param { global_pooling: true } }'
    )
    blob = BlobProto(shape={"dim": (1, 3, 2, 2)}, data=np.repeat([1.0, 2, 3], 4))
    Path("mean.binaryproto").write_bytes(blob.SerializeToString())
    cv2.imwrite("flat.png", np.full((9, 9, 3), (11, 32, 23), np.uint8))
    best = netc(f"classify --json a.prototxt flat.png --mean {mean} --scale .5")
    assert [(each["class"], each["score"]) for each in best] == [(1, 15), (2, 10), (0, 5)]


def test_an_ssd_is_a_detector_too(netc):
    caffe_net("""
        layer { name: "cell" type: "Pooling" bottom: "x" top: "cell" pooling_param { global_pooling: true } }
        layer { name: "p" type: "PriorBox" bottom: "cell" bottom: "x" top: "p"
                prior_box_param { min_size: 2 } }
        layer { name: "d" type: "DummyData" top: "offsets" top: "scores"
                dummy_data_param { shape { dim: [1, 4] } shape { dim: [1, 2] }
                                   data_filler { value: 0 } data_filler { value: 0.75 } } }
        layer { name: "y" type: "DetectionOutput" bottom: "offsets" bottom: "scores" bottom: "p" top: "y"
                detection_output_param { num_classes: 2 nms_param { nms_threshold: 0.4 } } }""")
    [box] = netc("detect --json a.prototxt in/0.png")
    assert (box["class"], box["score"], box["box"]) == (1, 0.75, [0.5] * 4)
    assert "nms_threshold" in netc("detect a.prototxt in/0.png --nms 0.3", status=1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("detect classifier.cfg in", "no YOLO head"),
        ("detect obj.data yolo.cfg in", "describes a data set"),
        ("classify yolo.cfg in", "Use netc detect"),
        ("classify classifier.cfg in --blob layer0", "not a list of scores"),
        ("detect yolo.cfg absent.jpg", "absent.jpg: error: cannot read"),
        ("detect yolo.cfg .", "no pictures or videos"),
        ("detect yolo.cfg in -o out.jpg", "Give -o a folder"),
        ("detect yolo.cfg in -o in", "would replace a file that is being read"),
        ("detect yolo.cfg in/0.png -o out.txt", "cannot write a picture under this name"),
        ("detect yolo.cfg in --mean 1,2", "mean has 2 values"),
        ("detect yolo.cfg in --mean nan", "not finite"),
    ],
)
def test_a_wrong_command_line(netc, line, message):
    assert message in netc(line, status=1)


def test_both_need_weights(netc):
    for command, model in ("detect", "yolo"), ("classify", "classifier"):
        Path(f"{model}.weights").unlink()
        assert "no weights beside" in netc(f"{command} {model}.cfg in", status=1)
