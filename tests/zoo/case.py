"""Reference cases: a net, with samples of what real Caffe or Darknet computed for it.

A case is a folder with the definition, `case.json` and `expected.npz`. Its inputs and weights are
drawn from seeds, so that it takes a few kilobytes. Its `oracle` names the build that computed it.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

import netc

ZOO = Path(__file__).parent
SAMPLES_PER_BLOB = 256
SAMPLES_PER_OUTPUT = 2048
TOLERANCE = 1e-3
# By a case's own name for its dialect. Caffe's forks are told from the file.
DIALECTS = {"alexeyab": "alexeyab", "pjreddie": "pjreddie-cpu", "bvlc": "bvlc"}


def own_cases(pattern: str) -> list[Any]:
    """A test's parameters: the folders of tests/zoo that match."""
    import pytest  # The bundle for a GPU runs the cases without it.

    folders = sorted(ZOO.glob(pattern))
    assert folders, f"no case matches {pattern}"
    return [pytest.param(folder, id=folder.relative_to(ZOO).as_posix()) for folder in folders]


@dataclass(frozen=True)
class Case:
    folder: Path
    spec: dict[str, Any]

    @classmethod
    def load(cls, folder: Path | str) -> Case:
        folder = Path(folder)
        return cls(folder, json.loads((folder / "case.json").read_text()))

    @property
    def model(self) -> Path:
        return self.folder / self.spec["model"]

    def inputs(self) -> dict[str, np.ndarray]:
        """The arrays that the original framework was fed, by blob name."""
        return {name: _draw(spec, spec["seed"]) for name, spec in self.spec["inputs"].items()}

    def weights(self, scratch: Path | str) -> Path | None:
        """The weights file: the stored one, or a seeded one written into `scratch`."""
        spec = self.spec.get("weights")
        if spec is None:
            return None
        if "file" in spec:
            return self.folder / spec["file"]
        darknet = self.spec["framework"] == "darknet"
        path = Path(scratch) / (self.folder.name + (".weights" if darknet else ".caffemodel"))
        drawn = ((a["layer"], _draw(a, spec["seed"] + i)) for i, a in enumerate(spec["arrays"]))
        with path.open("wb") as file:
            file.writelines(_darknet_chunks(drawn) if darknet else _caffe_chunks(drawn))
        return path

    def net(
        self, weights: Path | None, outputs: list[str], shapes: Mapping[str, Any] | None = None
    ) -> netc.Net:
        """The net as the original ran it, or with other input `shapes`."""
        model: Path | bytes = self.model
        if "time_steps" in self.spec:  # Of two equal keys, the first wins.
            model = self.model.read_bytes().replace(
                b"[net]", b"[net]\ntime_steps=%d" % self.spec["time_steps"]
            )
        return netc.load(
            model,
            weights,
            inputs=shapes or {name: spec["shape"] for name, spec in self.spec["inputs"].items()},
            outputs=outputs,
            stages=self.spec.get("stages", ()),
            dialect=DIALECTS.get(self.spec["dialect"]),
        )

    def blobs(self) -> list[str]:
        """Every blob that has expected values; `spec["outputs"]` lists the final ones."""
        with np.load(self.folder / "expected.npz") as stored:
            return [key.removeprefix("shape:") for key in stored if key.startswith("shape:")]

    def error(self, name: str, actual: np.ndarray) -> float:
        """The largest |actual - expected| / (|expected| + rms(expected)); inf on another shape.

        Axes of length one are ignored. A case passes at TOLERANCE.
        """
        with np.load(self.folder / "expected.npz") as stored:
            shape, expected = stored[f"shape:{name}"], stored[f"values:{name}"].astype(np.float64)
        if [n for n in shape if n != 1] != [n for n in actual.shape if n != 1]:
            return float("inf")
        if expected.size == 0:
            return 0.0
        scale = np.abs(expected) + np.sqrt(np.mean(expected**2)) + 1e-12
        worst = float(np.max(np.abs(self._sample(name, actual) - expected) / scale))
        return float("inf") if np.isnan(worst) else worst

    def wrong_blobs(
        self, weights: Path | None, outputs: list[str], backend: str, tolerance: float = 0, **options: str
    ) -> dict[str, float]:
        """Run the net for `outputs`, and give the error of each that is beyond the tolerance."""
        blobs = self.net(weights, outputs).compile(backend, threads=1, **options).run(self.inputs())
        errors = {name: self.error(name, blobs[name]) for name in outputs}
        return {name: error for name, error in errors.items() if not error <= (tolerance or TOLERANCE)}

    def _sample(self, name: str, blob: np.ndarray) -> np.ndarray:
        flat = np.asarray(blob, np.float32).reshape(-1)
        count = SAMPLES_PER_OUTPUT if name in self.spec["outputs"] else SAMPLES_PER_BLOB
        if flat.size <= count:
            return flat
        inner = np.random.RandomState(0).randint(0, flat.size, count - 2)
        return flat[np.concatenate([[0, flat.size - 1], inner])]


def _draw(spec: Mapping[str, Any], seed: int) -> np.ndarray:
    """Literal `values`, or uniform noise in [low, high), rounded down where `integer` is set."""
    if "values" in spec:
        return np.array(spec["values"], np.float32).reshape(spec["shape"])
    drawn = np.random.RandomState(seed).uniform(spec["low"], spec["high"], spec["shape"])
    return np.asarray(np.floor(drawn) if spec.get("integer") else drawn, np.float32)


def _darknet_chunks(arrays: Iterator[tuple[str, np.ndarray]]) -> Iterator[bytes]:
    yield struct.pack("<iiiq", 0, 2, 0, 0)
    for _, array in arrays:
        yield array.tobytes()


def _caffe_chunks(arrays: Iterator[tuple[str, np.ndarray]]) -> Iterator[bytes]:
    """A NetParameter whose layers hold a name and blobs, in protobuf's wire format."""
    for layer, group in groupby(arrays, key=lambda item: item[0]):
        blobs = b"".join(_field(7, _blob(array)) for _, array in group)
        yield _field(100, _field(1, layer.encode()) + blobs)


def _blob(array: np.ndarray) -> bytes:
    dims = b"".join(_varint(n) for n in array.shape)
    return _field(5, array.tobytes()) + _field(7, _field(1, dims))


def _field(number: int, payload: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
