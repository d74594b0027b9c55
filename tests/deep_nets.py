"""ResNet's shape at any depth, with tiny layers. Run as a module, this times the conversion."""

import gc
import time
from statistics import median

import netc
from tests.frontends.darknet.nets import cfg
from tests.layers.nets import input_layer, layer

RESNET_152 = 50  # Blocks.


def resnet_cfg(blocks):
    def conv(filters, size, activation="relu"):
        return f"[conv] batch_normalize=1 filters={filters} size={size} pad=1 activation={activation} "

    block = conv(4, 1) + conv(4, 3) + conv(16, 1, "linear") + "[shortcut] from=-4 activation=relu "
    return cfg(conv(16, 3) + block * blocks)


def resnet_prototxt(blocks):
    def relu(y):
        return layer("ReLU", y, y, name=f"{y}/relu")

    def conv(x, y, filters, size):
        fields = (
            f'num_output: {filters} kernel_size: {size} pad: {size // 2} weight_filler {{ type: "msra" }}'
        )
        return (
            layer("Convolution", x, y, f"convolution_param {{ {fields} bias_term: false }}")
            + layer("BatchNorm", y, y, "batch_norm_param { use_global_stats: true }", f"{y}/norm")
            + layer("Scale", y, y, "scale_param { bias_term: true }", f"{y}/scale")
        )

    def block(x, a, b, c, y):
        branch = conv(x, a, 4, 1) + relu(a) + conv(a, b, 4, 3) + relu(b) + conv(b, c, 16, 1)
        return branch + layer("Eltwise", f"{x} {c}", y) + relu(y)

    stem = input_layer(data=(1, 3, 8, 8)) + conv("data", "x0", 16, 3) + relu("x0")
    return (
        stem + "".join(block(f"x{i}", f"a{i}", f"b{i}", f"c{i}", f"x{i + 1}") for i in range(blocks))
    ).encode()


def seconds_to_convert(text):
    gc.collect()
    start = time.process_time()
    netc.load(text).to_onnx()
    return time.process_time() - start


if __name__ == "__main__":
    for net in resnet_cfg, resnet_prototxt:
        texts = net(RESNET_152), net(10 * RESNET_152)
        runs = [[*map(seconds_to_convert, texts)] for _ in range(7)]
        shallow, deep = map(median, zip(*runs, strict=True))
        print(f"{net.__name__}: {shallow:.2f} s, and {deep:.2f} s for ten times the blocks")
