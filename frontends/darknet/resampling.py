"""The sections that change the size of a map: pooling, upsampling, reorg and crop."""

from math import prod
from typing import Any

from netc.frontends.darknet.builder import Blob, Builder, only_on_a_gpu, translates
from netc.frontends.darknet.cfg import Section


def strides(section: Section) -> tuple[int, int]:
    """The stride down and the stride across."""
    down, across = (
        section.count(next((key for key in keys if key in section), "stride"))
        for keys in (("stride_y", "strideH"), ("stride_x", "strideW"))
    )
    return down, across


def per_axis(pair: tuple[int, int]) -> list[int]:
    return list(dict.fromkeys(pair))


def antialias(net: Builder, x: Blob, stride: tuple[int, int]) -> Blob:
    """Under `antialiasing` a section runs at stride 1, and this blur takes the strides."""
    if not (kind := net.section.integer("antialiasing", 0)):
        return x
    size, overhang = (2, 2) if kind == 2 else (3, 1)
    shape = x.shape[0], *((n - overhang) // step + 1 for n, step in zip(x.shape[1:], stride, strict=True))
    if shape != x.shape:
        net.shrunk_by_blur.add(net.index)
    fields = {"size": size, "stride_y": stride[0], "stride_x": stride[1]}
    return net.add("Blur", x, role="blur", shape=shape, step=max(stride), blur_param=fields)


@translates("maxpool", "local_avgpool")
def pool(net: Builder, section: Section, x: Blob) -> Blob:
    x, stride = net.map(x), strides(section)
    if net.port:
        return _pool_as_in_pytorch(net, section, x)
    if section.flag("maxpool_zero_nonmax"):
        raise only_on_a_gpu(section, "maxpool_zero_nonmax")
    if section.flag("maxpool_depth"):
        channels = section.count("out_channels")
        if channels > x.shape[0]:
            raise section.error(
                f"out_channels is {channels}, but the input has only {x.shape[0]}", "out_channels"
            )
        y = net.add(
            "ChannelMax", x, shape=(channels, *x.shape[1:]), channel_max_param={"out_channels": channels}
        )
    else:
        y = _pool(net, section, x, (1, 1) if section.flag("antialiasing") else stride)
    return antialias(net, y, stride)


def _pool_as_in_pytorch(net: Builder, section: Section, x: Blob) -> Blob:
    """The ports pad evenly and round down. To keep a map's size under a window of 2, they add zeros."""
    size, stride = section.count("size"), section.count("stride")
    if (size, stride) == (2, 1):
        shape = x.shape[0], x.shape[1] + 1, x.shape[2] + 1
        x = net.add("Pad", x, role="zeros", shape=shape, pad_param={"paddings": [0, 0, 0, 0, 0, 1, 0, 1]})
    pad, method = (size - 1) // 2, "MAX" if section.kind == "maxpool" else "AVE"
    output = x.shape[0], *((n + 2 * pad - size) // stride + 1 for n in x.shape[1:])
    fields = {"pool": method, "kernel_size": size, "stride": stride, "pad": pad, "round_mode": "FLOOR"}
    return net.add("Pooling", x, shape=output, step=stride, pooling_param=fields)


def _pool(net: Builder, section: Section, x: Blob, stride: tuple[int, int]) -> Blob:
    size = section.count("size" if "size" in section else "stride")
    padding = section.integer("padding", size - 1, least=0)
    before, after = padding // 2, padding - padding // 2
    if after >= size:
        cause = f"with a padding of {padding}, some windows of size {size} would lie outside the map"
        raise section.error(cause, "padding", "Here padding is the total over both sides.")
    shape = (
        x.shape[0],
        *((n + padding - size) // step + 1 for n, step in zip(x.shape[1:], stride, strict=True)),
    )
    average, step = section.kind == "local_avgpool", max(stride)
    # Caffe pads evenly. It rounds the output's size up, which is like padding the end by stride - 1 more.
    if average or min(stride) != step or after - before not in (0, step - 1) or size > min(x.shape[1:]):
        fields = {
            "average": average,
            "size": size,
            "stride_y": stride[0],
            "stride_x": stride[1],
            "padding": padding,
        }
        return net.add("PaddedPooling", x, shape=shape, step=step, padded_pooling_param=fields)
    caffe: dict[str, Any] = {"pool": "MAX", "kernel_size": size, "stride": step, "pad": before}
    caffe |= {} if after - before == step - 1 else {"round_mode": "FLOOR"}
    return net.add("Pooling", x, shape=shape, step=step, pooling_param=caffe)


@translates("avgpool")
def avgpool(net: Builder, section: Section, x: Blob) -> Blob:
    fields = {"pool": "AVE", "global_pooling": True}
    return net.add("Pooling", net.map(x), shape=(x.shape[0], 1, 1), pooling_param=fields)


@translates("upsample")
def upsample(net: Builder, section: Section, x: Blob) -> Blob:
    x, stride, scale = net.map(x), section.integer("stride", 2), section.real("scale", 1)
    channels, height, width = x.shape
    if stride > 0:
        shape = channels, height * stride, width * stride
        y = net.add("Upsample", x, shape=shape, step=1 / stride, upsample_param={"scale": stride})
    else:
        stride = -stride
        _check_divides(section, x, stride)
        fields = {"pool": "AVE", "kernel_size": stride, "stride": stride}
        y = net.add(
            "Pooling",
            x,
            shape=(channels, height // stride, width // stride),
            step=stride,
            pooling_param=fields,
        )
        scale *= stride**2  # Darknet sums each block.
    return y if scale == 1 else net.add("Power", y, role="scale", power_param={"scale": scale})


def _check_divides(section: Section, x: Blob, stride: int) -> None:
    if not stride or any(n % stride for n in x.shape[1:]):
        remedy = "Change the stride, or the input's width and height."
        raise section.error(f"a stride of {stride} does not divide the map, which is {x}", "stride", remedy)


@translates("reorg", "reorg3d", "reorg_old")
def reorg(net: Builder, section: Section, x: Blob) -> Blob:
    x, stride, reverse = net.map(x), section.count("stride"), section.flag("reverse")
    if extra := section.integer("extra", 0, least=0):
        return net.add("Reorg", x, shape=(x.size + extra,), reorg_param={"extra": extra})

    order = "CHANNELS_LAST" if section.flag("flatten") else "SCRAMBLED"
    # From March 2018 to May 2019, AlexeyAB's [reorg] was today's [reorg3d], and [reorg_old] its [reorg].
    if section.kind == "reorg3d" or (section.kind == "reorg" and "reorg_old" in net.kinds):
        order = "SPACE_TO_DEPTH"
    if net.port:
        order, stride = "COLUMNS_FIRST", 2

    channels, height, width = x.shape
    if reverse:
        shape = channels // stride**2, height * stride, width * stride
    else:
        _check_divides(section, x, stride)
        shape = channels * stride**2, height // stride, width // stride
    blocks = {"SCRAMBLED": channels, "SPACE_TO_DEPTH": shape[0]}.get(order, 0)
    if blocks % stride**2 or prod(shape) != x.size:
        raise section.error(f"{channels} channels cannot be regrouped with a stride of {stride}", "stride")
    fields = {"order": order, "stride": stride, "reverse": reverse}
    return net.add("Reorg", x, shape=shape, step=1 / stride if reverse else stride, reorg_param=fields)


@translates("crop")
def crop(net: Builder, section: Section, x: Blob) -> Blob:
    x, sizes = net.map(x), {key: section.count(key) for key in ("crop_height", "crop_width")}
    for (key, size), available in zip(sizes.items(), x.shape[1:], strict=True):
        if size > available:
            raise section.error(f"{key} is {size}, but the map is only {x}", key)
    # Darknet shifts the colours, and has 0 beyond the picture, after it has doubled the values less 1.
    adjusted = not section.flag("noadjust")
    augmentation = {
        "flip": section.flag("flip"),
        "angle": section.real("angle", 0),
        "saturation": section.real("saturation", 1),
        "exposure": section.real("exposure", 1),
        "shift": section.real("shift", 0) / (1 + adjusted),
        "border": adjusted / 2,
    }
    fields = {**sizes, "augmentation": augmentation}
    y = net.add("CropToSize", x, shape=(x.shape[0], *sizes.values()), crop_to_size_param=fields)
    if adjusted:
        net.in_place("Power", y, role="adjust", power_param={"scale": 2, "shift": -1})
    return y
