"""Whole commands, and files as Windows makes them. `.ci/test-windows` runs these on the Windows build too."""

import locale
import os
import signal
import subprocess
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from netc.data import databases
from netc.data.darknet import BoxLabels, DataFile
from netc.errors import Error
from netc.ir import Source
from netc.vision import media
from tests.train import job, squares


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (path := tmp_path / "Zoë's 网络 [1]").mkdir()
    monkeypatch.chdir(path)
    monkeypatch.setenv("NETC_CACHE", str(path / "cache"))


def netc(line, backend):
    command = [*job.NETC, *line.split(), "--backend", backend, "--threads", "2"]
    subprocess.run(command, check=True)


def cached():
    return sorted(Path("cache").glob("*"))


def test_a_caffe_run_resumes_on_cached_kernels_to_the_weights_of_a_whole_run(backend):
    job.write_job(batch=10, snapshot=3)  # A resumed run starts its data again, so this is after an epoch.
    netc("train solver.prototxt", backend)
    whole, kernels = Path("out_iter_6.caffemodel").rename("whole.caffemodel"), cached()

    netc("train solver.prototxt --snapshot out_iter_3.solverstate --overwrite --no-chart", backend)

    assert job.distance("out_iter_6.caffemodel", whole) < 1e-6 < job.distance("out_iter_3.caffemodel", whole)
    assert cached() == kernels and bool(kernels) == (backend == "tvm")
    assert Path("out_chart.png").exists()


def test_a_darknet_run_takes_backslashes_and_resumes(backend):
    squares.write_data(folder="data/images", train=r".\list.txt", backup="backup\\")
    paths = sorted(Path("data/images").absolute().glob("*.png"))
    Path("list.txt").write_bytes("\r\n".join(map(str, paths)).replace("/", "\\").encode())

    netc(f"detector train obj.data {squares.write_cfg(max_batches=3)} --no-chart", backend)
    first = Path("backup/net_final.weights").read_bytes()
    netc(f"detector train obj.data {squares.write_cfg(max_batches=5)} backup/net_final.weights", backend)

    assert squares.seen("backup/net_final.weights") == 5 * 8
    before, after = (
        np.frombuffer(first, "f", offset=20),
        np.fromfile("backup/net_final.weights", "f", offset=20),
    )
    assert (before != after).any() and np.corrcoef(before, after)[0, 1] > 0.9


def test_lists_in_the_systems_code_page_name_their_files(monkeypatch):
    squares.write_data(folder="数据")
    Path("list.txt").write_bytes("数据\\red_0.png".encode("gbk"))
    Path("obj.names").write_bytes("猫\n狗".encode("gbk"))  # The first line alone would pass for UTF-8.
    monkeypatch.setattr(locale, "getencoding", lambda: "cp936")

    data = DataFile("obj.data")

    assert data.names(2) == ["猫", "狗"]
    assert_allclose(BoxLabels(data.listing("train"), 2)(0)[:, 2:], [[24 / 64, 20 / 48, 0]])


@pytest.mark.parametrize("saved", ["é".encode(), "é".encode("utf-16"), "é\n".encode("utf-8-sig") + b"# \xe9"])
def test_unicode_is_not_taken_for_the_code_page(saved, monkeypatch):
    monkeypatch.setattr(locale, "getencoding", lambda: "cp1252")
    assert next(Source("list.txt", saved).lines())[0] == "é"


def test_wildcards_that_the_shell_has_left_are_expanded():
    for name in "b.png", "a.png", "c.jpg":
        Path(name).touch()

    assert media.find([str(Path.cwd() / "*.png"), "?.jpg"]) == [
        *map(os.path.abspath, ["a.png", "b.png"]),
        "c.jpg",
    ]
    with pytest.raises(Error, match="cannot read"):
        media.find(["*.bmp"])


def test_a_leveldb_is_read_without_the_right_to_make_links(monkeypatch):
    pytest.importorskip("plyvel")
    job.write_database(count=3, kind="leveldb")
    monkeypatch.setattr(Path, "symlink_to", Mock(side_effect=PermissionError))

    assert [int(key) for key, _ in databases.records(Path("db"))] == [0, 1, 2]


def test_a_request_to_stop_leaves_a_snapshot():
    """On Windows that is Ctrl-Break, since no other signal can be sent to one process and handled."""
    job.write_job(max_iter=10**6, display=1)
    with job.start_training(creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)) as run:
        job.wait_for(run, "Iteration 2")
        run.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM))
        run.communicate()

    assert run.returncode == 0 and len(list(Path().glob("out_iter_*.solverstate"))) == 1
