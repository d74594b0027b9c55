"""What each fork of Darknet knows, and how that tells which of them a cfg was written for."""

from collections import Counter
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial

from netc.errors import Error, InputWarning, refuse
from netc.frontends.darknet.cfg import Section, misspelt

ALEXEYAB, PJREDDIE = "alexeyab", "pjreddie"


@dataclass(frozen=True)
class Words:
    """The words that both forks know, and those that only one does, with spaces between them."""

    both: str = ""
    alexeyab: str = ""
    pjreddie: str = ""

    @cached_property
    def owners(self) -> dict[str, str | None]:
        """For each word, the fork that alone knows it."""
        groups = (self.both, None), (self.alexeyab, ALEXEYAB), (self.pjreddie, PJREDDIE)
        return {word: fork for words, fork in groups for word in words.split()}

    def of(self, fork: str) -> list[str]:
        return [word for word, owner in self.owners.items() if owner in (None, fork)]

    def __add__(self, other: "Words") -> "Words":
        return Words(*map(" ".join, zip(astuple(self), astuple(other), strict=True)))


ALIASES = {
    "network": "net",
    "conv": "convolutional",
    "deconv": "deconvolutional",
    "conn": "connected",
    "max": "maxpool",
    "avg": "avgpool",
    "local_avg": "local_avgpool",
    "lrn": "normalization",
    "soft": "softmax",
    "silence": "empty",
    "yolo4": "yolo",  # sowson's fork has AlexeyAB's head under this name.
}

ACTIVATIONS = Words(
    "linear logistic loggy relu leaky relie ramp elu selu tanh plse hardtan lhtan stair",
    "swish silu mish hard_mish relu6 revleaky gelu"
    " normalize_channels normalize_channels_softmax normalize_channels_softmax_maxval",
)

_SECTIONS_OF_ONE_FORK = Words(
    alexeyab="scale_channels sam Gaussian_yolo conv_lstm history local_avgpool reorg3d reorg_old contrastive"
    " empty implicit",
    pjreddie="deconvolutional logistic l2norm iseg",
)

_NET = Words(
    "batch subdivisions time_steps width height channels inputs max_batches learning_rate momentum decay"
    " burn_in policy power step scale steps scales gamma adam B1 B2 eps max_crop min_crop angle aspect"
    " saturation exposure hue",
    "learning_rate_min sgdr_cycle sgdr_mult seq_scales track augment_speed sequential_subdivisions"
    " try_fix_nan weights_reject_freq equidistant_point badlabels_rejection_percentage ema_alpha"
    " num_sigmas_reject_badlabels use_cuda_graph loss_scale dynamic_minibatch optimized_memory flip blur"
    " workspace_size_limit_MB gaussian_noise mixup cutmix mosaic mosaic_bound letter_box contrastive"
    " contrastive_jit_flip contrastive_color unsupervised label_smooth_eps resize_step attention"
    " adversarial_lr max_chart_loss show_receptive_field",
    "notruth random max_ratio min_ratio center clip",
)
_ANY_LAYER = Words(
    "learning_rate stopbackward onlyforward dontload dontloadscales",
    "clip dont_update burnin_update train_only_bn",
    "truth dontsave numload smooth",
)
_YOLO = Words(
    "classes num mask anchors max map jitter random ignore_thresh truth_thresh",
    "scale_x_y nms_kind beta_nms resize iou_thresh iou_thresh_kind iou_loss iou_normalizer obj_normalizer"
    " cls_normalizer delta_normalizer max_delta counters_per_class label_smooth_eps objectness_smooth",
)
_SCALES = "coord_scale object_scale noobject_scale class_scale"
_GEOMETRY = "size stride dilation pad padding groups xnor"
_LAYERS = {
    "activation": Words("activation"),
    "avgpool": Words(),
    "batchnorm": Words(),
    "connected": Words("output activation batch_normalize"),
    "contrastive": Words("classes yolo_layer temperature cls_normalizer max_delta contrastive_neg_max"),
    "conv_lstm": Words(
        f"{_GEOMETRY} output activation batch_normalize peephole bottleneck state_constrain shortcut"
        " lstm_activation time_normalizer"
    ),
    "convolutional": Words(
        "filters size stride pad padding groups activation batch_normalize binary xnor flipped dot",
        "stride_x stride_y dilation antialiasing share_index cbn bin_output coordconv assisted_excitation"
        " sway rotate stretch stretch_sway angle grad_centr reverse stream wait_stream",
    ),
    "cost": Words("type scale ratio", "", "noobj thresh"),
    "crnn": Words(
        "activation batch_normalize shortcut", f"{_GEOMETRY} output hidden", "output_filters hidden_filters"
    ),
    "crop": Words("crop_height crop_width noadjust flip angle saturation exposure shift"),
    "deconvolutional": Words("filters size stride pad padding activation batch_normalize"),
    "detection": Words(
        f"classes num side coords softmax sqrt max jitter random rescore forced reorg {_SCALES}", "resize"
    ),
    "dropout": Words("probability", "dropblock dropblock_size_rel dropblock_size_abs"),
    "empty": Words(),
    "Gaussian_yolo": _YOLO + Words("uc_normalizer yolo_point"),
    "gru": Words("output batch_normalize", "", "tanh"),
    "history": Words("history_size"),
    "implicit": Words("filters atoms mean std"),
    "iseg": Words("classes ids"),
    "l2norm": Words(),
    "local": Words("filters size stride pad activation"),
    "local_avgpool": Words("size stride stride_x stride_y padding"),
    "logistic": Words(),
    "lstm": Words("output batch_normalize"),
    "maxpool": Words(
        "size stride padding strideH strideW",  # The last two are those of chineseocr's fork.
        "stride_x stride_y antialiasing maxpool_depth out_channels maxpool_zero_nonmax",
    ),
    "normalization": Words("size alpha beta kappa"),
    "region": Words(
        "classes num coords anchors softmax tree map max jitter random rescore thresh bias_match classfix"
        f" absolute log sqrt mask_scale {_SCALES}",
        "focal_loss resize",
        "background",
    ),
    "reorg": Words("stride reverse", "", "flatten extra"),
    "reorg3d": Words("stride reverse"),
    "reorg_old": Words("stride reverse"),
    "rnn": Words("output activation batch_normalize shortcut", "hidden logistic"),
    "route": Words("layers", "groups group_id stream wait_stream"),
    "sam": Words("from activation"),
    "scale_channels": Words("from activation scale_wh"),
    "shortcut": Words("from activation", "weights_type weights_normalization", "alpha beta"),
    "softmax": Words("groups temperature tree spatial noloss"),
    "upsample": Words("stride scale"),
    "yolo": _YOLO
    + Words(
        "",
        "new_coords focal_loss show_details embedding_layer track_history_size sim_thresh dets_for_track"
        " dets_for_show track_ciou_norm",
    ),
}
KEYS = {"net": _NET} | {kind: keys + _ANY_LAYER for kind, keys in _LAYERS.items()}
_KEYS_OF_ANY_SECTION = {key for keys in KEYS.values() for key in keys.owners}

# In these sections, all other keys steer only training. In the rest, only those of _STEERING do.
_OF_A_HEAD = "classes num anchors"
_OF_A_YOLO = f"{_OF_A_HEAD} mask scale_x_y new_coords yolo_point nms_kind beta_nms"
_COMPUTING = {
    "net": "width height channels inputs time_steps",
    "yolo": _OF_A_YOLO,
    "Gaussian_yolo": _OF_A_YOLO,
    "region": f"{_OF_A_HEAD} coords softmax tree background classfix",
    "detection": f"{_OF_A_HEAD} side coords softmax sqrt",
    "crop": "crop_height crop_width noadjust",
    "contrastive": "",
    "cost": "",
    "dropout": "",
}
_STEERING = {*_ANY_LAYER.owners, "noloss"} - {"dontload", "dontloadscales", "numload"}


def add_section(kind: str, keys: str) -> None:
    """Make a section that neither fork has known, with its keys."""
    KEYS[kind] = Words(keys) + _ANY_LAYER


def computes(kind: str, key: str) -> bool:
    """Whether a key bears on what a trained net computes."""
    return key in _COMPUTING[kind].split() if kind in _COMPUTING else key not in _STEERING


def canonical(sections: list[Section]) -> list[Section]:
    """The sections under their full names. All unknown ones are reported at once."""
    sections = [replace(section, kind=ALIASES.get(section.kind, section.kind)) for section in sections]
    refuse(
        _misplaced(section) for section in sections[1:] if section.kind not in KEYS or section.kind == "net"
    )
    return sections


def _misplaced(section: Section) -> Error:
    if section.kind == "net":
        return section.error("[net] may come only once, at the start")
    meant = misspelt(section.kind, _LAYERS)
    remedy = (
        f'Did you mean "{meant}"?'
        if meant
        else "If it is from a fork that netc lacks, add it with a plug-in."
    )
    return section.error(f"there is no section called [{section.kind}]", "", remedy)


def tell(sections: list[Section]) -> str | None:
    """The fork that the cfg's own words point to, if any. A section outranks any number of keys."""
    kinds = Counter(_SECTIONS_OF_ONE_FORK.owners.get(section.kind) for section in sections)
    keys = Counter(KEYS[section.kind].owners.get(key) for section in sections for key in section.entries)
    keys.update(
        ACTIVATIONS.owners.get(each.entries["activation"].text) for each in sections if "activation" in each
    )
    votes = {fork: (kinds[fork], keys[fork]) for fork in (ALEXEYAB, PJREDDIE)}
    return None if votes[ALEXEYAB] == votes[PJREDDIE] else max(votes, key=votes.__getitem__)


def as_read_by(fork: str, section: Section, at_stake: Callable[[str, str], bool]) -> Section:
    """The section without the keys that a fork ignores. `at_stake` takes a section's kind and a key."""
    if (owner := _SECTIONS_OF_ONE_FORK.owners.get(section.kind)) not in (None, fork):
        cause = f"[{section.kind}] exists only in {owner}'s Darknet, but this cfg is read as {fork}'s"
        raise section.error(cause, remedy=f'Choose the dialect "{owner}".')
    keys = KEYS[section.kind]
    seen = replace(
        section, entries={}, warnings=[*section.warnings], at_stake=partial(at_stake, section.kind)
    )
    for key, entry in section.entries.items():
        if key in keys.owners and keys.owners[key] in (None, fork):
            seen.entries[key] = entry
        elif owner := keys.owners.get(key):
            cause = f"{owner}'s Darknet reads {key}, but this cfg is read as {fork}'s, which ignores it"
            seen.doubt(cause, key, f'Choose the dialect "{owner}", or remove the line.', entry.where)
        else:
            cause = f'[{section.kind}] has no key "{key[:40]}", and Darknet ignores it'
            unset = (name for name in keys.owners if name not in section)
            if key not in _KEYS_OF_ANY_SECTION and (meant := misspelt(key, unset)):
                remedy = f'Did you mean "{meant}"? For what Darknet does with this file, remove the line.'
                seen.doubt(cause, meant, remedy, entry.where)
            else:
                seen.warnings.append(InputWarning(cause, entry.where))
    _check_passed_over(seen)
    return seen


def _check_passed_over(section: Section) -> None:
    """Only Darknet trains by a cfg's keys. But other programs build its layers too, and read these lines."""
    for key, where in section.passed_over.items():
        if key not in KEYS[section.kind].owners or not section.at_stake(key):
            continue
        if key not in section:
            remedy = f"Write {key}=VALUE or, for what Darknet does with this file, remove the line."
            raise Error(f'this line has no "=", so Darknet goes without {key}', where, remedy)
        if section.kind != "net" and computes(section.kind, key):
            cause = f"{key} is set twice: Darknet takes line {section.at(key).line}, and others this one"
            raise Error(cause, where, "Remove the line that the weights were not trained with.")
