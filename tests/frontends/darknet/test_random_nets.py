"""Seeded nets with unusual mixes of keys, against Debian's Darknet, which is pjreddie's on the CPU."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from tests.frontends.darknet.nets import cfg, forward, in_darknet, translated, weights_for

ACTIVATIONS = "linear logistic loggy relu leaky relie ramp elu selu tanh plse hardtan lhtan".split()  # noqa: SIM905


def random_section(rng, index):
    pick, activation = rng.choice, f"activation={rng.choice(ACTIVATIONS)}"
    normalized, earlier = f"batch_normalize={pick([0, 1])}", rng.randrange(-index, index) if index else -1
    size = pick([2, 3, 3, 4, 5])
    padding = f"padding={rng.randrange(2 * size - 1)}"
    # Darknet gives [local] too little workspace, unless a convolution needs as much.
    roomy = "[convolutional] filters=4 size=3 pad=1 activation=tanh " * 2
    # This Darknet gets a 1x1 convolution wrong if it is strided or padded.
    window = pick(
        ["size=1", f"size={size} stride={pick([1, 1, 2, 3])} {pick(['pad=1', 'padding=1', 'padding=2', ''])}"]
    )
    convolution = f"[convolutional] filters={pick([4, 6, 8, 12])} groups={pick([1, 1, 2, 4])} {window}"
    return pick(
        [
            *[f"{convolution} {normalized} {activation}"] * 4,
            f"[maxpool] size={size} stride={pick([1, 2, 3])} {pick(['', padding])}",
            f"[route] layers={earlier}{pick(['', ',-1', ',-1,-2'])}",
            f"[shortcut] from={earlier} {activation} {pick(['', 'alpha=.5 beta=-1.5'])}",
            f"[upsample] stride={pick([1, 2, 3, -2])} scale={pick([1, 0.5])}",
            f"[reorg] stride=2 reverse={pick([0, 1])} flatten={pick([0, 0, 1])}",
            f"[crop] crop_height={pick([4, 7])} crop_width={pick([5, 6])} noadjust={pick([0, 1])}",
            f"{roomy} [local] filters=4 stride={pick([1, 2])} {pick(['size=3 pad=1', 'size=2'])}",
            f"[normalization] size={size} alpha=.01 kappa=2",
            pick([f"[connected] output=8 {normalized} {activation}", "[avgpool]", "[dropout]", "[logistic]"]),
            f"[activation] {activation}",
        ]
    )


def random_net(seed):
    """Sections are drawn until eight fit together."""
    rng = random.Random(seed)
    shape = rng.choice([1, 2]), 3, rng.randint(8, 16), rng.randint(8, 16)
    options = "batch={} channels={} height={} width={}".format(*shape)
    sections = ["[convolutional] filters=4 size=3 pad=1 activation=leaky"]
    while len(sections) < 8:
        sections.append(random_section(rng, " ".join(sections).count("[")))
        try:
            translated(cfg(" ".join(sections) + " [convolutional]", options), dialect="pjreddie-cpu")
        except netc.Error:
            sections.pop()
    end = rng.choice(["", "[softmax] temperature=2", "[convolutional] filters=14 [yolo] classes=2 num=2"])
    return cfg(f"{' '.join(sections)} {end}", options), shape


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 2000), marks=pytest.mark.exhaustive)])
def test_random_nets_agree_with_darknet(darknet, tmp_path, seeds):
    for seed in seeds:
        text, shape = random_net(seed)
        weights = weights_for(text, "pjreddie-cpu", (0, 2, 0), seed)
        x = np.random.default_rng(seed).random(shape, np.float32)
        last = f"layer{text.count(b'[') - 2}"
        (tmp_path / f"{seed}.cfg").write_bytes(text)
        (tmp_path / f"{seed}.weights").write_bytes(weights)
        np.save(tmp_path / f"{seed}.in.npy", x)
        np.save(
            tmp_path / f"{seed}.like.npy", forward(text, weights, x, dialect="pjreddie-cpu", outputs=[last])
        )
    in_darknet(darknet, "predict", tmp_path)
    for seed in seeds:
        ours, theirs = (np.load(tmp_path / f"{seed}.{kind}.npy") for kind in ("like", "out"))
        assert np.isfinite(theirs).all()
        assert_allclose(ours, theirs, 1e-4, 1e-4 * np.abs(theirs).max(), err_msg=f"seed {seed}")


@pytest.mark.parametrize("seed", range(4))
def test_the_back_ends_agree_on_random_nets(seed, backend):
    text, shape = random_net(seed)
    weights, x = weights_for(text, "pjreddie"), np.random.default_rng(seed).random(shape, np.float32)
    net = netc.load(text, weights, inputs={"data": shape}, dialect="pjreddie")
    [y] = net.compile(backend, threads=1).run({"data": x}).values()
    assert_allclose(y, forward(text, weights, x, dialect="pjreddie"), 1e-3, 1e-4)
