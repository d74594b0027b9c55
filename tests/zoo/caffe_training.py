"""Comparing a run of `netc train` with what real Caffe logged and wrote for a case of caffe-train."""

import json
import re
import shutil

import pytest

from netc.cli import main
from netc.frontends.caffe.solverstate import read_state
from tests.train.job import distance, error

PARSED = re.compile(
    r"^I\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \S+:\d+\] (Iteration .*|Test loss.*| +T\w+ net output.*)", re.M
)
NUMBER = re.compile(r"(?<=[=*:] )-?\d[\d.e+-]*")


def parsed(log):
    """The lines that log parsers read, without their numbers, and the numbers."""
    text = re.sub(r"\(\S+ iter/s, \S+s/", "(", "\n".join(PARSED.findall(log)))
    return NUMBER.sub("_", text).splitlines(), [float(number) for number in NUMBER.findall(text)]


def check_run(folder, tmp_path, capsys, *options):
    """Repeat a case's run with `options` in `tmp_path`, which must be the working directory."""
    case = json.loads((folder / "train.json").read_text())
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)

    assert main([*case["args"], *options, "--threads", "1", "--no-chart"]) == 0

    (lines, numbers), (caffes_lines, caffes) = map(
        parsed, (capsys.readouterr().err, (folder / "caffe.log").read_text())
    )
    assert lines == caffes_lines and len(lines) > len(case["loss"])
    assert numbers == pytest.approx(caffes, rel=case["tolerance"], abs=1e-7)
    assert sorted(path.name for path in tmp_path.glob("out_iter_*")) == sorted(case["writes"])

    assert distance(case["final"], "expected.caffemodel") <= case["tolerance"]

    ours, theirs = map(
        read_state, (case["final"].replace(".caffemodel", ".solverstate"), "expected.solverstate")
    )
    assert (ours.iteration, ours.progress, ours.weights) == (
        theirs.iteration,
        theirs.progress,
        theirs.weights,
    )
    for actual, expected in zip(ours.histories, theirs.histories, strict=True):
        assert error(actual, expected) <= case["tolerance"]
