"""The sections that others have added to Darknet's: YOLOR, SpursLipu, darkflow and darknet2caffe."""

from netc.frontends.darknet.activations import activate
from netc.frontends.darknet.builder import Blob, Builder, translates
from netc.frontends.darknet.cfg import Entry, Section
from netc.frontends.darknet.joins import join, share_of
from netc.frontends.darknet.weighted import convolutional, filler, inner_product
from netc.frontends.darknet.weights import Slot

_CONVOLUTION = "size stride pad padding activation batch_normalize"


@translates("depthwise", keys=f"filters {_CONVOLUTION}")
@translates("depthwise_convolutional", keys=_CONVOLUTION)
def depthwise(net: Builder, section: Section, x: Blob) -> Blob:
    """A convolution with a group for each channel."""
    x = net.map(x)
    section.entries["groups"] = channels = Entry(str(x.shape[0]), section.where)
    section.entries.setdefault("filters", channels)
    y = convolutional(net, section, x)
    assert y
    return y


@translates("se", keys="filters reduction")
def squeeze_and_excite(net: Builder, section: Section, x: Blob) -> Blob:
    """Scales each channel by two inner products, without biases, of all channels' means."""
    x = net.map(x)
    channels = x.shape[0]
    if "reduction" not in section and section.integer("filters") != channels:
        raise section.error(f"filters must be {channels}, as in the layer before", "filters")
    fields = {"pool": "AVE", "global_pooling": True}
    y = net.add("Pooling", x, role="mean", shape=(channels,), pooling_param=fields)
    for role, outputs, function in (
        ("squeeze", channels // section.count("reduction", 4), "relu"),
        ("excite", channels, "h_sigmoid"),
    ):
        shape, multipliers = (outputs, y.size), [net.multipliers(decay=True)]
        dense = {"num_output": outputs, "bias_term": False, "weight_filler": filler(shape)}
        y = net.add(
            "InnerProduct", y, role=role, shape=(outputs,), inner_product_param=dense, param=multipliers
        )
        net.slots.append(Slot(section, net.last.name, 0, shape))
        net.in_place("Activation", y, role=function, activation_param={"function": function})
    return net.add("Scale", x, y, scale_param={"axis": 0})


@translates("implicit_add", "implicit_mul", keys="filters")
def implicit(net: Builder, section: Section, x: Blob) -> Blob:
    """A learned term or factor for each channel, which a later section applies."""
    filters = section.integer("filters", least=1)
    fields = {
        "filters": filters,
        "filler": {"type": "gaussian", "mean": section.kind == "implicit_mul", "std": 0.02},
    }
    multipliers = [net.multipliers(decay=False)]
    y = net.add("Implicit", net.data, shape=(filters, 1, 1), implicit_param=fields, param=multipliers)
    net.slots.append(Slot(section, net.last.name, 0, y.shape))
    return y


@translates("shift_channels", "control_channels", keys="from")
def apply_implicit(net: Builder, section: Section, x: Blob) -> Blob:
    """The layer before, plus or times the layer `from`, which may have one cell or one channel."""
    x, source = net.map(x), net.map(net.sources("from")[0])
    if any(theirs not in (1, ours) for theirs, ours in zip(source.shape, x.shape, strict=True)):
        raise section.error(f"[{section.kind}] cannot stretch a map of {source} to {x}", "from")
    return net.add("Add" if section.kind == "shift_channels" else "Mul", x, source)


@translates("route_lhalf", keys="layers")
def route_first_halves(net: Builder, section: Section, x: Blob) -> Blob:
    return join(net, [share_of(net, source, groups=2, chosen=0) for source in net.sources("layers")])


@translates("select", keys="old_output output keep bins activation input")
def select(net: Builder, section: Section, x: Blob) -> Blob:
    """YOLOv1's last [connected], with the weights of all its classes. `keep=14,19/20` leaves two of 20."""
    if "input" in section:
        raise section.error("input names a pickle, which netc does not read", "input")
    listed, _, total = section.text("keep").partition("/")
    numbers = Section("select", section.where, {"keep": Entry(f"{listed},{total}", section.at("keep"))})
    *keep, classes = numbers.integers("keep") or [0]
    bins, old = section.integer("bins", least=1), section.integer("old_output", least=1)
    if not keep or not all(0 <= index < classes for index in keep) or bins * classes > old:
        raise section.error(
            "keep must list some of the old classes and then count them, as in 14,19/20", "keep"
        )
    count = old - bins * (classes - len(keep))
    if section.integer("output") != count:
        raise section.error(f"keep leaves {count} outputs", "output", f"Set output={count}.")
    y = activate(net, inner_product(net, section, x, old), "logistic")
    fields = {"bins": bins, "classes": classes, "keep": keep}
    return net.add("Select", y, role="select", shape=(count,), select_param=fields)
