"""Five updates through `netc.solver`, against the losses, rates and weights that Darknet gave."""

import json

import numpy as np
import pytest

import netc
from tests.reference import cases


def arrays(path, case):
    floats = np.fromfile(path, np.float32, offset=20).astype(np.float64)
    ends = np.cumsum([np.prod(each["shape"]) for each in case["arrays"]])
    assert ends[-1] == len(floats)
    names = (f"{each['layer']} {each['name']}" for each in case["arrays"])
    return dict(zip(names, np.split(floats, ends[:-1]), strict=True))


def rms(array):
    return np.sqrt(np.mean(array**2))


def check(folder, backend, scratch, device="cpu"):
    case = json.loads((folder / "train.json").read_text())
    results, tolerance = folder / case["results"]["gpu"], case["tolerance"]
    expected, initial = np.load(results / "expected.npz"), arrays(folder / case["init"], case)
    batch = dict(np.load(folder / case["batch"]))
    batch["data"] = batch.pop("images")
    solver = netc.solver(
        folder / case["model"],
        folder / case["init"],
        dialect=case["dialect"],
        backend=backend,
        device=device,
        threads=1,
    )

    for t in range(1, 6):
        assert solver.step(batch) == pytest.approx(expected["loss"][t - 1], rel=tolerance)
        assert solver.rate == pytest.approx(expected["learning_rate"][t - 1], rel=1e-5)
        if t in case["updates"]:
            solver.save(ours := scratch / "ours.weights")
            theirs = results / f"after{t}.weights"
            assert ours.read_bytes()[:20] == theirs.read_bytes()[:20]
            actual = arrays(ours, case)
            for name, wanted in arrays(theirs, case).items():
                change = wanted - initial[name]
                allowed = tolerance * (np.abs(change) + rms(change) + 1e-4 * rms(initial[name]))
                assert (np.abs(actual[name] - wanted) <= allowed).all(), f"{name} after update {t}"


@pytest.mark.parametrize("folder", cases("zoo/darknet-train/*"))
def test_five_updates_match_darknets(folder, backend, tmp_path):
    check(folder, backend, tmp_path)
