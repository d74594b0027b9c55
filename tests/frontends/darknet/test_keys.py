"""No key is dropped in silence: each changes the net, is reported, or is listed here as harmless."""

import warnings

import pytest

import netc
from netc.frontends.darknet.forks import ALEXEYAB, KEYS, PJREDDIE
from tests.frontends.darknet.nets import cfg, translated

# These steer only training, tracking, the writing of results or the GPU's streams.
EVERYWHERE = (
    "burnin_update clip dont_update dontsave learning_rate onlyforward smooth stopbackward"
    " train_only_bn truth"
)
LOADING = "dontload dontloadscales numload"  # They mean nothing to a section without such weights.
HEADS = "jitter map random resize"
HARMLESS = {
    "contrastive": "classes cls_normalizer contrastive_neg_max max_delta temperature yolo_layer",
    "conv_lstm": "time_normalizer",
    "convolutional": "angle assisted_excitation dot grad_centr reverse rotate stream stretch stretch_sway"
    " sway wait_stream",
    "cost": "noobj ratio thresh",
    "detection": "jitter random reorg resize",
    "Gaussian_yolo": HEADS,
    "region": f"{HEADS} absolute classfix log mask_scale sqrt",  # Only AlexeyAB's fork heeds classfix.
    "route": "stream wait_stream",
    "yolo": f"{HEADS} dets_for_show dets_for_track embedding_layer sim_thresh track_ciou_norm"
    " track_history_size",
}
# These count only beside another key, or in its absence.
CONDITIONAL = {
    "conv_lstm": "padding",
    "convolutional": "bin_output",
    "crnn": "padding",
    "dropout": "dropblock_size_abs dropblock_size_rel",
    "maxpool": "out_channels",
    "shortcut": "weights_normalization",
}

SETTINGS = {
    "conv_lstm": "pad=1 output=6",
    "convolutional": "size=3 filters=6",
    "crnn": "pad=1",
    "deconvolutional": "size=3",
    "depthwise": "size=3",
    "depthwise_convolutional": "size=3",
    "detection": "side=8 coords=4",
    "control_channels": "from=0",
    "shift_channels": "from=0",
    "implicit_add": "filters=6",
    "implicit_mul": "filters=6",
    "route_lhalf": "layers=-1",
    "se": "filters=6",
    "select": "old_output=9 keep=1/3 bins=2 output=5",
    "maxpool": "size=2",
    "region": "classes=1",
    "route": "layers=-1",
    "sam": "from=0",
    "scale_channels": "from=0",
    "shortcut": "from=0",
    "yolo": "classes=1",
    "Gaussian_yolo": "classes=1",
    "iseg": "classes=2 ids=4",
}
BEFORE = {"Gaussian_yolo": "[conv] filters=10", "scale_channels": "[avg]"}


def outcome(kind, fork, first=""):
    """The layers, the parts of the weights file and the warnings, with one more key before the others."""
    settings = [
        word for word in SETTINGS.get(kind, "").split() if not first.startswith(word.split("=")[0] + "=")
    ]
    text = cfg(f"[conv] filters=6 {BEFORE.get(kind, '')} [{kind}] {first} {' '.join(settings)}")
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            network = translated(text, dialect=fork)
        except netc.Error:
            return None
    slots = [(slot.stored_shape, slot.form) for slot in network.slots]
    return network.model.proto, slots, [warning.message.cause for warning in caught]


@pytest.mark.parametrize("kind", [kind for kind in KEYS if kind != "net"])
def test_every_key_is_used_reported_or_harmless(kind):
    idle = set()
    for fork in ALEXEYAB, PJREDDIE:
        plain = outcome(kind, fork)
        keys = set(KEYS[kind].of(fork) if plain else ()) - {*EVERYWHERE.split(), *LOADING.split()}
        idle |= {key for key in keys if all(outcome(kind, fork, f"{key}={n}") == plain for n in (2, 0, 3))}
    assert outcome(kind, ALEXEYAB) or outcome(kind, PJREDDIE)
    assert idle == {*HARMLESS.get(kind, "").split(), *CONDITIONAL.get(kind, "").split()}
