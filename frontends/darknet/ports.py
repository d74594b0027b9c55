"""Darknet's ports to PyTorch. They have sections of their own, and read some of Darknet's another way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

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
        read = replace(section, entries=dict(section.entries), warnings=[*section.warnings])
        for key, entry in section.entries.items():
            if key in self.keys[section.kind].split() or not computes(section.kind, key):
                continue
            if self._means_something_else(section, key):
                raise section.error(
                    f"the port {self.name} gives {key} a meaning that netc does not have", key
                )
            if section.kind == "route" and self is SPURSLIPU:
                continue
            if section.kind != "yolo" and entry.text != "linear":
                read.warn(f"like the port {self.name}, netc ignores {key} here", key)
            del read.entries[key]
        if self is SPURSLIPU and read.flag("pad") and read.count("size") % 2 == 0:
            read.entries["padding"] = Entry(str(read.count("size") // 2 - 1), read.entries.pop("pad").where)
        return read

    def _means_something_else(self, section: Section, key: str) -> bool:
        """Weighted shortcuts are not Darknet's, and any `groups` makes SpursLipu's route a second half."""
        takes_half = (section.integer("groups", 1), section.integer("group_id", 0)) == (2, 1)
        return key == "weights_type" or (
            self is SPURSLIPU and section.kind == "route" and key == "groups" and not takes_half
        )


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
    | {"depthwise": "filters size stride pad batch_normalize activation", "se": "filters reduction"},
    activations="h_swish leaky mish relu relu6",
)
PORTS = {port.name: port for port in (YOLOR, SPURSLIPU)}


def tell(sections: list[Section]) -> Port | None:
    """The port whose own sections the cfg has, if any."""
    kinds = {section.kind for section in sections}
    return next((port for port in PORTS.values() if kinds.intersection(port.marks.split())), None)
