"""The net that a job starts from."""

from dataclasses import dataclass
from functools import cached_property

from netc.errors import Error, Location
from netc.files import AnyPath
from netc.frontends import darknet, is_darknet, model_source, weights_source
from netc.frontends.darknet.cfg import Section
from netc.graph import Array, Shape
from netc.ir import Source
from netc.layers import lower
from netc.pictures import Size
from netc.train.lowering import in_phase

_HEADS = "yolo", "Gaussian_yolo", "region"


@dataclass(frozen=True)
class YoloHead:
    """A head's section, and the convolution before it, whose blobs go by the name `layer`."""

    section: Section
    convolution: Section
    layer: str
    stride: int

    @property
    def anchors(self) -> int:
        return len(self.section.integers("mask")) or self.section.count("num")

    @property
    def entries(self) -> int:
        """How many numbers of each anchor come before its classes: the box, and last the objectness."""
        return 9 if self.section.kind == "Gaussian_yolo" else 5


class Published:
    """A detector's cfg, with what its weights hold of it. They may be absent, or end after any layer."""

    def __init__(self, cfg: AnyPath, weights: AnyPath | None) -> None:
        self.source: Source = model_source(cfg)
        if not is_darknet(self.source):
            raise Error("this is not a Darknet cfg", Location(str(cfg)), "Give one such as yolov4-tiny.cfg.")
        # The cfg alone tells the fork. Where it fits both, that is AlexeyAB's, which augments better.
        self.network = darknet.load(self.source, partial=True)
        self.blobs: dict[str, list[Array]] = {}
        if weights is not None:
            stored = darknet.load(self.source, weights_source(weights), partial=True).model.weights
            assert stored
            if stored.not_finite:
                raise Error("these weights hold NaN or infinity", Location(stored.file), "Take another file.")
            self.blobs = {layer: list(arrays) for layer, arrays in stored.blobs.items() if arrays}
        if not self.heads:
            remedy = "A job trains a detector with [yolo], [Gaussian_yolo] or [region]."
            raise Error("this net has no head with anchors", Location(self.source.name), remedy)

    @property
    def size(self) -> Size:
        return self.network.options.count("height"), self.network.options.count("width")

    @cached_property
    def maps(self) -> dict[int, Shape]:
        """The channels, height and width of each section's output, if that is a map."""
        layers = lower(in_phase(self.network.model, "test"), blank=True).layers
        shapes = ((x.origin.section, x.tops[0].shape[1:]) for x in layers if x.tops)
        return {section.index: shape for section, shape in shapes if section and len(shape) == 3}

    @property
    def stride(self) -> int:
        """That of the coarsest map. The input's sides must be multiples of it."""
        pooled = {i for i, shape in self.maps.items() if shape[1:] == (1, 1)}  # As in squeeze-and-excitation.
        return max([*(self._stride(i) for i in self.maps.keys() - pooled), *(x.stride for x in self.heads)])

    @cached_property
    def heads(self) -> list[YoloHead]:
        """From the finest to the coarsest."""
        sections, heads = self.network.sections, []
        for index, section in enumerate(sections):
            if section.kind in _HEADS:
                if not index or sections[index - 1].kind != "convolutional":
                    raise section.error("netc can fit only a head that follows a [convolutional]")
                heads.append(YoloHead(section, sections[index - 1], f"layer{index - 1}", self._stride(index)))
        return sorted(heads, key=lambda head: head.stride)

    def _stride(self, index: int) -> int:
        return max(round(self.size[1] / self.maps[index][2]), 1)
