"""Comparing a run of `netc train` with what real Caffe logged and wrote for a case of caffe-train."""

import contextlib
import io
import json
import re
import shutil

import numpy as np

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


def _rms_error(actual, expected):
    return np.linalg.norm(actual.ravel() - expected.ravel()) / (np.linalg.norm(expected) + 1e-12)


def check_run(folder, tmp_path, *options, coarse=0):
    """Repeat a case's run with `options` in `tmp_path`, which must be the working directory.

    A `coarse` tolerance replaces the case's own, and holds for each array's root mean square error.
    """
    case = json.loads((folder / "train.json").read_text())
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)

    tolerance = coarse or case["tolerance"]

    with contextlib.redirect_stderr(io.StringIO()) as log:
        status = main([*case["args"], *options, "--threads", "1", "--no-chart"])

    assert status == 0, log.getvalue()
    (lines, numbers), (caffes_lines, caffes) = map(
        parsed, (log.getvalue(), (folder / "caffe.log").read_text())
    )
    assert lines == caffes_lines and len(lines) > len(case["loss"])
    if coarse:
        assert _rms_error(np.array(numbers), np.array(caffes)) <= coarse
    else:
        assert (np.abs(np.subtract(numbers, caffes)) <= np.maximum(tolerance * np.abs(caffes), 1e-7)).all()
    assert sorted(path.name for path in tmp_path.glob("out_iter_*")) == sorted(case["writes"])

    assert distance(case["final"], "expected.caffemodel") <= tolerance

    ours, theirs = map(
        read_state, (case["final"].replace(".caffemodel", ".solverstate"), "expected.solverstate")
    )
    assert (ours.iteration, ours.progress, ours.weights) == (
        theirs.iteration,
        theirs.progress,
        theirs.weights,
    )
    for actual, expected in zip(ours.histories, theirs.histories, strict=True):
        assert (_rms_error if coarse else error)(actual, expected) <= tolerance
