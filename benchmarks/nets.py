"""The nets that are timed: any cfg or prototxt with one picture for its input, at any size."""

import re
import warnings
from argparse import ArgumentParser, ArgumentTypeError
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import netc
from netc.frontends import darknet, model_source
from netc.ir import Weights

HELP = """A MODEL is a cfg or a prototxt, perhaps with the end of its input's shape: yolov3.cfg:416,
deploy.prototxt:240x320 or lenet.prototxt:64x1x28x28. @FILE gives more arguments, one to a line."""


def parser_for(description: str | None) -> ArgumentParser:
    return ArgumentParser(description=description, epilog=HELP, fromfile_prefix_chars="@")


@dataclass(frozen=True)
class Model:
    """A definition, and the [batch, channels, height, width] of its first input."""

    path: Path
    shape: tuple[int, ...]

    @classmethod
    def parse(cls, argument: str, phase: str = "test") -> "Model":
        name, sizes = re.findall(r"^(.*?)(?::(\d+(?:x\d+){0,3}))?$", argument)[0]
        given = tuple(map(int, sizes.split("x"))) if sizes else ()
        given *= 2 if len(given) == 1 else 1
        try:
            declared = next(iter(_load(Path(name), phase=phase).declared_inputs.values()), ())
        except netc.Error as error:
            raise ArgumentTypeError(str(error)) from None
        if len(shape := declared[: 4 - len(given)] + given) != 4:
            raise ArgumentTypeError(f"{name} has no picture of a known shape: add one, as :1x3x224x224")
        return cls(Path(name).absolute(), shape)

    def __str__(self) -> str:
        name = self.path.parent.name if self.path.stem == "deploy" else self.path.stem
        return f"{name} at {'x'.join(map(str, dict.fromkeys(self.shape[2:])))}"

    @property
    def is_cfg(self) -> bool:
        return self.path.suffix == ".cfg"

    def with_batch(self, batch: int | None) -> "Model":
        return replace(self, shape=(batch or self.shape[0], *self.shape[1:]))

    def noise(self) -> Any:
        return np.random.default_rng(0).random(self.shape, np.float32)

    def net(self) -> netc.Net:
        """For inference, with the weights of the same name beside it, or else with seeded ones."""
        inputs = {next(iter(_load(self.path).declared_inputs)): self.shape}
        weights = self.path.with_suffix(".weights" if self.is_cfg else ".caffemodel")
        if weights.exists():
            return _load(self.path, weights, inputs=inputs)
        return _seeded(_load(self.path, inputs=inputs))

    def write_weights(self, folder: Path) -> Path:
        """The weights of `net`, in the framework's own format."""
        net, path = self.net(), folder / ("net.weights" if self.is_cfg else "net.caffemodel")
        if self.is_cfg:
            darknet.load(model_source(self.path)).save(path, net.lower().blobs, 0)
        else:
            netc.to_caffe.save(net, folder / "net.prototxt", path)
        return path

    def write_pictures(self, folder: Path) -> Path:
        """A Darknet data set of noise with a box in each picture, by its .data file."""
        import cv2

        rng, paths = np.random.default_rng(0), [folder / f"{number}.jpg" for number in range(64)]
        for path in paths:
            cv2.imwrite(str(path), cv2.blur(rng.integers(0, 255, (*self.shape[2:], 3), np.uint8), (5, 5)))
            path.with_suffix(".txt").write_text(" ".join(map(str, [0, *rng.uniform(0.2, 0.6, 4)])))
        (folder / "train.txt").write_text("\n".join(map(str, paths)))
        classes = re.findall(r"(?m)^classes\s*=\s*(\d+)", self.path.read_text())[-1]
        (data := folder / "timed.data").write_text(
            f"classes={classes}\ntrain={folder}/train.txt\nbackup={folder}"
        )
        return data

    def layers(self, training: bool) -> Any:
        return _load(self.path, phase="train" if training else "test").proto.layer

    def batch(self, training: bool) -> dict[str, Any]:
        """The pictures and, for training, labels or boxes. All are of a net's first class."""
        picture, *truths = _load(self.path, phase="train" if training else "test").declared_inputs
        batch, labels = {picture: self.noise()}, np.zeros(self.shape[0], np.float32)
        if any(layer.type == "MultiBoxLoss" for layer in self.layers(training)):
            items = np.arange(self.shape[0]).repeat(3)[:, None]
            low, size = np.random.default_rng(0).uniform(0.1, 0.5, (2, len(items), 2))
            rows = np.hstack([items, items * 0 + 1, items * 0, low, low + size, items * 0])
            return batch | {truths[0]: rows[None, None].astype(np.float32)}
        if "boxes" in truths:
            boxes = np.random.default_rng(0).uniform(0.2, 0.6, (self.shape[0], 6, 5)) * [1, 1, 1, 1, 0]
            return batch | {"boxes": boxes.astype(np.float32)}
        return batch | dict.fromkeys(["labels"] if truths and self.is_cfg else truths, labels)

    def write_solver(self, folder: Path, max_batches: int = 10**6) -> Path:
        """A cfg or a solver.prototxt for plain SGD at this shape."""
        if not self.is_cfg:
            settings = 'base_lr: 0.01 momentum: 0.9 weight_decay: 0.0005 lr_policy: "fixed" random_seed: 0'
            (path := folder / "timed-solver.prototxt").write_text(f'net: "{self.path}" {settings}')
            return path
        batch, _, height, width = self.shape
        keys = f"batch={batch} subdivisions=1 height={height} width={width} burn_in=0 learning_rate=1e-5"
        keys += f" max_batches={max_batches}"
        text = re.sub(r"(?m)^random\s*=.*", "", self.path.read_text())
        # Of two equal keys, the first wins.
        (path := folder / "timed.cfg").write_text(text.replace("[net]", "\n".join(["[net]", *keys.split()])))
        return path


def _load(path: Path, weights: Path | None = None, **options: Any) -> netc.Net:
    with warnings.catch_warnings(action="ignore"):
        return netc.load(path, weights, **options)


def _seeded(net: netc.Net) -> netc.Net:
    """The net with noise for weights, under which its maps neither fade nor outgrow fp16."""
    rng, blobs = np.random.default_rng(0), {}
    shapes = {name: [x.shape for x in arrays] for name, arrays in net.lower(blank=True).blobs.items()}
    branches = {name for layer in net.proto.layer if layer.type == "Eltwise" for name in layer.bottom}
    layers = [layer for layer in net.proto.layer if shapes.get(layer.name)]
    for layer in layers:
        first, *rest = blobs[layer.name] = [
            (rng.random(x, np.float32) - 0.5) / 10 for x in shapes[layer.name]
        ]
        if layer.type == "BatchNorm":
            for statistic in rest:
                statistic += 1
        elif layer.type == "Scale":
            first += 0.25 if layer.top[0] in branches else 1
        elif (
            first.ndim > 1
        ):  # Without large scores a softmax would be flat, whether they were right or wrong.
            scores = layer is layers[-1] and layer.type == "InnerProduct"
            first *= (1000 if scores else 45) / np.sqrt(first[0].size)
    return replace(net, model=replace(net.model, weights=Weights("seeded", blobs)))
