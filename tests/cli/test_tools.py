"""Caffe's and Darknet's programs as commands, beside the real ones."""

import ctypes
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import netc
from netc import pictures
from netc.cli import main
from netc.cli.common.tools import TOOLS
from netc.data import databases
from netc.proto.schema import Datum
from tests.train.conftest import working_directory  # noqa: F401
from tests.train.job import QUICK, train, write_job

SCRIPT = """set -e
TOOLS=build/tools
GLOG_logtostderr=1 $TOOLS/convert_imageset --resize_height=6 -resize_width 6 --gray=1 --noshuffle \
    ./ list.txt db
$TOOLS/compute_image_mean.bin db mean.binaryproto
$TOOLS/caffe -solver solver.prototxt train --weights= --log_dir=logs --alsologtostderr=false "$@"
"""


def tool(*arguments):
    return main(["tool", *arguments])


def datums(path):
    return {key: Datum.FromString(value) for key, value in databases.records(Path(path))}


def log_lines(text):
    """The messages of a glog, with a sign in place of each time."""
    return [re.sub(r"\S+ ms\.$", "# ms.", line) for line in re.findall(r"(?m)^I\d{4} .*?\] (.*)$", text)]


def test_an_old_shell_script_runs_and_writes_what_caffes_tools_do(caffe):
    for number in range(4):
        cv2.imwrite(f"{number}.png", np.random.default_rng(number).integers(0, 255, (9, 7, 3), np.uint8))
    Path("list.txt").write_text("".join(f"{number}.png {number % 3}\n" for number in range(4)))
    write_job(display=1, solver_mode="CPU")
    Path("db").rename("unused")
    Path("netc.py").write_text("raise SystemExit('a file in the working directory was imported')")
    subprocess.run(
        [caffe / "convert_imageset", "-resize_height=6", "-resize_width=6", "-gray", "./", "list.txt", "real"]
    )
    subprocess.run([caffe / "compute_image_mean", "real", "real.binaryproto"])

    assert main(["shims", "build/tools"]) == main(["shims", "build/tools"]) == 0
    source = {"PYTHONPATH": str(Path(netc.__file__).parents[1])}
    done = subprocess.run(
        ["sh", "-c", SCRIPT, "sh", *QUICK], capture_output=True, text=True, env=os.environ | source
    )

    assert done.returncode == 0, done.stderr
    assert datums("db") == datums("real")
    assert_allclose(pictures.read_mean("mean.binaryproto"), pictures.read_mean("real.binaryproto"))
    assert "Iteration 5" in Path("logs/caffe.INFO").read_text() and "Iteration" not in done.stderr
    assert Path("out_iter_6.caffemodel").exists()


def test_shims_replace_nothing_else(capsys):
    Path("darknet").write_text("the real one")

    assert main(["shims", "."]) == 1
    assert "darknet: error: this exists" in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["darknet"]
    assert main(["shims", ".", "caffe"]) == 0


@pytest.mark.parametrize(
    ("line", "ours"),
    [
        ("caffe --gpu 0 test -model=m -snapshot=", "test --gpu=0 --model=m"),
        ("caffe -nologtostderr -v 2 time", "time --logtostderr=False --v=2"),
        ("caffe -version", "--version"),
        ("convert_imageset -shuffle=T -encoded=no a b c", "dataset images --shuffle a b c"),
        ("darknet detector map a b c", "detector map a b c"),
    ],
)
def test_gflags_spellings_are_understood(line, ours):
    name, *arguments = line.split()
    assert TOOLS[name](arguments) == ours.split()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("caffe", "needs an action"),
        ("caffe trian", 'Did you mean "train"'),
        ("caffe train -solver", "-solver needs a value"),
        ("caffe train -minloglevel=high", "takes a whole number"),
        ("caffe time", "takes one model"),
        ("extract_features w net.prototxt a,b one 1 lmdb", "a database of its own"),
        ("extract_features w net.prototxt a . 1 lmdb", "already exists"),
    ],
)
def test_mistakes_are_named(line, message, capsys):
    assert tool(*line.split()) == 1
    assert message in capsys.readouterr().err


PIECES = "-", "--", "=", "no", "v", "gpu", "gray", "logtostderr", "train", "1", "\n"


@given(st.sampled_from([*TOOLS]), st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join)))
def test_any_words_are_translated_or_refused(name, words):
    with suppress(netc.Error):
        assert all(isinstance(word, str) for word in TOOLS[name](words))


def test_glogs_variables_quiet_the_log(monkeypatch, capsys):
    assert tool("caffe", "device_query") == 0
    assert "Usable cores:" in capsys.readouterr().err
    monkeypatch.setenv("GLOG_minloglevel", "2")
    assert tool("caffe", "device_query") == 0
    assert capsys.readouterr().err == ""


def test_device_query_reads_the_driver(monkeypatch, capsys):
    class Driver:
        """One GPU, whose attributes are their own numbers."""

        def __getattr__(self, name):
            def function(result, *arguments):
                answers = {
                    "cuDeviceGetCount": 1,
                    "cuDeviceGetName": b"Pretend",
                    "cuDeviceTotalMem_v2": 1 << 33,
                }
                if name != "cuInit":
                    result._obj.value = answers[name] if name in answers else arguments[0]
                return 0

            return function

    monkeypatch.setattr(ctypes, "CDLL", lambda name: Driver())

    assert tool("caffe", "device_query", "-gpu", "all") == 0
    lines = {" ".join(line.split()) for line in log_lines(capsys.readouterr().err)}
    assert {"Name: Pretend", "Total global memory: 8589934592", "Maximum dimension of grid: 5, 6, 7"} <= lines
    assert tool("caffe", "device_query", "-gpu", "1") == 1


def test_time_logs_the_lines_of_caffes_benchmark(caffe, capsys):
    write_job()
    arguments = "time", "-model", "net.prototxt", "-iterations", "2"
    real = log_lines(subprocess.run([caffe / "caffe", *arguments], capture_output=True, text=True).stderr)

    assert tool("caffe", *arguments, "--threads", "1") == 0

    log = capsys.readouterr().err
    assert log_lines(log)[1:] == real[real.index("*** Benchmark begins ***") :]
    assert float(re.search(r"conv\tforward: (\S+)", log)[1]) > 0


def test_extract_features_writes_caffes_databases(caffe):
    write_job()
    assert train() == 0
    files, blobs = ("out_iter_6.caffemodel", "net.prototxt"), "conv,scores,label"
    subprocess.run([caffe / "extract_features", *files, blobs, "A,B,C", "3", "lmdb"], check=True)

    assert tool("extract_features", *files, blobs, "a1,b1,c1", "3", "lmdb", "CPU") == 0

    for real, ours in (datums("A"), datums("a1")), (datums("B"), datums("b1")), (datums("C"), datums("c1")):
        assert list(ours) == list(real) and len(real) == 12
        for key, datum in real.items():
            assert_allclose(ours[key].float_data, datum.float_data, atol=1e-5)
            assert (ours[key].channels, ours[key].height, ours[key].width) == (
                datum.channels,
                datum.height,
                datum.width,
            )


def test_cifars_files_become_two_databases(capsys):
    items = np.random.default_rng(0).integers(0, 10, (6, 2, 3073), np.uint8)
    for name, pair in zip(
        [*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"], items, strict=True
    ):
        pair.tofile(name)

    assert tool("convert_cifar_data", ".", ".", "lmdb") == 0

    last = datums("cifar10_train_lmdb")[b"00009"]
    assert (last.label, last.data, last.channels) == (items[4, 1, 0], items[4, 1, 1:].tobytes(), 3)
    assert len(datums("cifar10_test_lmdb")) == 2
    os.truncate("data_batch_2.bin", 5000)
    Path("again").mkdir()
    assert tool("convert_cifar_data", ".", "again", "lmdb") == 1
    assert "data_batch_2.bin: error: this is not a whole file" in capsys.readouterr().err


@pytest.mark.parametrize("shape", [(3,), (3, 4, 5), (1, 3, 4, 5)])
def test_a_mean_may_be_a_npy(shape):
    np.save("mean.npy", mean := np.random.default_rng(0).random(shape))
    assert_allclose(pictures.read_mean("mean.npy").reshape(3, -1), mean.reshape(3, -1), rtol=1e-6)

    for damaged in (
        (whole := Path("mean.npy").read_bytes())[:-9],
        whole.replace(b"(", b"[["),
        whole.replace(b"<f8", b"|O "),
    ):
        Path("mean.npy").write_bytes(damaged)
        with pytest.raises(netc.Error, match="not a mean file"):
            pictures.read_mean("mean.npy")
