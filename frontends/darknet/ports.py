"""Darknet's ports to PyTorch. They have sections of their own, and read some of Darknet's another way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from netc.errors import InputWarning
from netc.frontends.darknet.cfg import Entry, Section
from netc.frontends.darknet.forks import computes

_SHARED = {
    "net": "width height channels",
    "convolutional": "filters size stride pad groups batch_normalize activation",
    "maxpool": "size stride",
    "route": "layers",
    "shortcut": "from",
    "upsample": "stride",
    "yolo": "classes num mask anchors",
}


@dataclass(frozen=True)
class Port:
    """`keys` has its sections, each with the keys that bear on the result. Only it has the `marks`."""

    name: str
    marks: str
    keys: Mapping[str, str]
    activations: str
    epsilon: float = 1e-5

    def reading(self, section: Section) -> Section:
        """The section without the keys that the port ignores."""
        if section.kind not in self.keys:
            remedy = 'For Darknet\'s meaning of all that Darknet has, choose the dialect "alexeyab".'
            raise section.error(f"netc has no [{section.kind}] for the port {self.name}", remedy=remedy)
        if self is SPURSLIPU:
            section = _as_spurslipu_means_it(section)
        read = replace(section, entries={}, warnings=[*section.warnings])
        for key, entry in section.entries.items():
            if key in self.keys[section.kind].split() or not computes(section.kind, key):
                read.entries[key] = entry
            elif key == "weights_type":
                raise section.error(f"the port {self.name} gives {key} a meaning that netc lacks", key)
            elif section.kind != "yolo" and entry.text != "linear":
                read.warnings.append(
                    InputWarning(f"like the port {self.name}, netc ignores {key} here", entry.where)
                )
        return read


def _as_spurslipu_means_it(section: Section) -> Section:
    """In Darknet's keys. Its `pad` is (size - 1) / 2.

    With `groups`, a route from one layer gives the second half of the layer before, whichever it names.
    """
    entries = {key: entry for key, entry in section.entries.items() if key not in ("padding", "group_id")}
    if section.flag("pad"):
        entries["padding"] = Entry(str((section.count("size") - 1) // 2), entries.pop("pad").where)
    if (
        section.kind == "route"
        and (groups := entries.pop("groups", None))
        and len(section.integers("layers")) == 1
    ):
        meant = {"layers": "-1", "groups": "2", "group_id": "1"}
        entries |= {key: Entry(text, groups.where) for key, text in meant.items()}
    return replace(section, entries=entries)


# WongKinYiu's YOLOR and PyTorch_YOLOv4.
YOLOR = Port(
    "yolor",
    marks="implicit_add implicit_mul shift_channels control_channels route_lhalf",
    keys=_SHARED
    | dict.fromkeys(["avgpool", "dropout", "empty", "reorg"], "")
    | dict.fromkeys(["implicit_add", "implicit_mul"], "filters")
    | dict.fromkeys(["control_channels", "sam", "scale_channels", "shift_channels"], "from")
    | {"convolutional": _SHARED["convolutional"] + " stride_x stride_y"}
    | {"local_avgpool": "size stride", "route_lhalf": "layers"},
    activations="leaky logistic mish silu swish",
    epsilon=1e-4,
)
SPURSLIPU = Port(
    "spurslipu",
    marks="depthwise se",
    keys=_SHARED
    | dict.fromkeys(["convolutional", "depthwise"], _SHARED["convolutional"] + " padding")
    | {"route": "layers groups group_id", "se": "filters reduction"},
    activations="h_swish leaky mish relu relu6",
)
PORTS = {port.name: port for port in (YOLOR, SPURSLIPU)}


def tell(sections: list[Section]) -> Port | None:
    """The port whose own sections the cfg has, if any."""
    kinds = {section.kind for section in sections}
    return next((port for port in PORTS.values() if kinds.intersection(port.marks.split())), None)
