"""Comparing five updates of `netc.solver` with what real Darknet gave for a case of darknet-train."""

import json

import numpy as np

import netc


def arrays(path, case):
    """The arrays of a weights file, by layer and name, cut as the case lists them."""
    floats = np.fromfile(path, np.float32, offset=20).astype(np.float64)
    ends = np.cumsum([np.prod(each["shape"]) for each in case["arrays"]])
    assert ends[-1] == len(floats)
    names = (f"{each['layer']} {each['name']}" for each in case["arrays"])
    return dict(zip(names, np.split(floats, ends[:-1]), strict=True))


def rms(array):
    return np.sqrt(np.mean(array**2))


def check_updates(folder, backend, scratch, coarse=0, **options):
    """Check each update's loss and rate, and the weights after the first and the last.

    A `coarse` tolerance replaces the case's own, and holds for each array's root mean square error.
    """
    case = json.loads((folder / "train.json").read_text())
    tolerance, initial = coarse or case["tolerance"], arrays(folder / "init.weights", case)
    batch = dict(np.load(folder / "batch.npz"))
    batch["data"] = batch.pop("images")
    solver = netc.solver(
        folder / case["model"],
        folder / "init.weights",
        dialect=case["dialect"],
        backend=backend,
        threads=1,
        **options,
    )

    for t in range(1, 6):
        np.testing.assert_allclose(solver.step(batch), case["loss"][t - 1], tolerance)
        np.testing.assert_allclose(solver.rate, case["learning_rate"][t - 1], 1e-5)
        if t in (1, 5):
            solver.save(ours := scratch / "ours.weights")
            theirs = folder / f"after{t}.weights"
            assert ours.read_bytes()[:20] == theirs.read_bytes()[:20]
            actual = arrays(ours, case)
            for name, wanted in arrays(theirs, case).items():
                change = wanted - initial[name]
                scale = np.abs(change) + rms(change) + 1e-4 * rms(initial[name])
                errors = np.abs(actual[name] - wanted)
                right = rms(errors) <= coarse * rms(scale) if coarse else (errors <= tolerance * scale).all()
                assert right, f"{name} after update {t}"
