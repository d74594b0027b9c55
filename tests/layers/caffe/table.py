"""A row for each way to use a Caffe layer: `CAFFE` for those of Caffe 1.0, and `FORKS` for the rest."""

from dataclasses import dataclass

import numpy as np

from tests.layers.caffe.live import probed, scored
from tests.layers.nets import Net, layer, noise


@dataclass(frozen=True)
class Whole:
    """A bottom of whole numbers below a bound, which takes no gradient."""

    shape: tuple
    bound: int


@dataclass(frozen=True)
class Row:
    """In the bottoms' shapes, a letter is a size that may be dynamic."""

    kind: str
    fields: str = ""
    bottoms: tuple = (("N", 4, "H", "W"),)
    tops: int = 1
    phase: str = "test"
    gradients: int = 1  # How many of the tops pass one back.

    def shapes(self):
        return {f"x{i}": getattr(bottom, "shape", bottom) for i, bottom in enumerate(self.bottoms)}

    def inputs(self, sizes):
        arrays = {}
        for seed, (name, shape) in enumerate(self.shapes().items()):
            bottom = self.bottoms[seed]
            x = noise(*(sizes.get(size, size) for size in shape), seed=seed)
            arrays[name] = np.floor(abs(x) * bottom.bound) if isinstance(bottom, Whole) else x
        return arrays

    def net(self, sizes, learning=False):
        names, tops = list(self.shapes()), [f"y{i}" for i in range(self.tops)]
        real = [
            x for x, bottom in zip(names, self.bottoms, strict=True) if learning and isinstance(bottom, tuple)
        ]
        text = layer(self.kind, " ".join(x + "+" * (x in real) for x in names), " ".join(tops), self.fields)
        losses = map(scored, tops[: self.gradients * (learning and "Loss" not in self.kind)])
        return Net("".join([*map(probed, real), text, *losses]), self.inputs(sizes), phase=self.phase)


SIZES = {"N": 2, "H": 7, "W": 9, "R": 4}
OTHER_SIZES = {"N": 1, "H": 8, "W": 6, "R": 2}, {"N": 3, "H": 12, "W": 70, "R": 5}

MAP, FIXED, SCORES = ("N", 4, "H", "W"), ("N", 4, 7, 9), ("N", 5)
LABELS, PIXELS = Whole(("N",), 5), Whole(("N", "H", "W"), 4)
SEQUENCE, STATE = ((3, "N", 4), Whole((3, "N"), 2)), Whole((1, "N", 5), 2)
FILLED = 'weight_filler { type: "xavier" } bias_filler { type: "gaussian" }'
RECURRENT = f"recurrent_param {{ num_output: 5 {FILLED} %s }}"


def conv(fields):
    return f"convolution_param {{ num_output: 4 {FILLED} {fields} }}"


CAFFE = [
    Row("AbsVal"),
    Row("Accuracy", "accuracy_param { top_k: 2 ignore_label: 1 }", (Whole(MAP, 3), PIXELS), 2, gradients=0),
    Row("ArgMax", "argmax_param { axis: 1 }", (Whole(MAP, 3),), gradients=0),
    Row("ArgMax", "argmax_param { top_k: 3 out_max_val: true }", (Whole(MAP, 50),), gradients=0),
    Row("BatchNorm", phase="train"),
    Row("BatchNorm", "batch_norm_param { use_global_stats: true eps: 0.1 }", phase="train"),
    Row("BatchNorm", "batch_norm_param { use_global_stats: false moving_average_fraction: 0.5 }", (SCORES,)),
    Row("BatchReindex", bottoms=(MAP, Whole((5,), 2))),
    Row("Bias", "bias_param { axis: -2 }", (MAP, ("H", "W"))),
    Row("BNLL"),
    Row("Concat", "concat_param { axis: -1 }", (MAP, MAP, ("N", 4, "H", 2))),
    Row("ContrastiveLoss", "contrastive_loss_param { margin: 3 }", ((6, 5), (6, 5), Whole((6,), 2))),
    Row(
        "ContrastiveLoss",
        "contrastive_loss_param { margin: 4 legacy_version: true }",
        (SCORES, SCORES, LABELS),
    ),
    Row(
        "Convolution",
        conv("kernel_size: [3, 2] stride: 2 pad: [2, 0] dilation: [1, 2] group: 2"),
        (MAP, MAP),
        2,
    ),
    Row("Convolution", conv("kernel_size: 2 axis: 2"), (("N", "H", 3, "W"),)),
    Row("Convolution", conv("kernel_size: 2 axis: 0"), ((4, "H", "W"),)),
    Row("Convolution", conv("kernel_size: 1"), (SCORES,)),
    Row("Crop", "crop_param { axis: 1 offset: [1, 0, 2] }", (MAP, Whole((1, 2, "H", 3), 2))),
    Row("Deconvolution", conv("kernel_h: 4 kernel_w: 3 stride: 2 pad: 1 group: 2")),
    Row("Eltwise", "eltwise_param { coeff: [2, -1, 0.5] }", (MAP, MAP, MAP)),
    Row("Eltwise", "eltwise_param { operation: PROD }", (MAP, MAP, MAP)),
    Row("Eltwise", "eltwise_param { operation: MAX }", (MAP, MAP, MAP)),
    Row("ELU", "elu_param { alpha: 0.5 }"),
    Row("Embed", f"embed_param {{ num_output: 3 input_dim: 4 {FILLED} }}", (PIXELS,)),
    Row("EuclideanLoss", bottoms=(MAP, MAP)),
    Row("Exp", "exp_param { base: 2 scale: 3 shift: -1 }"),
    Row("Filter", bottoms=((5, 3, "W"), Whole((5,), 2))),
    Row("Flatten", "flatten_param { axis: 0 end_axis: 2 }"),
    Row("HingeLoss", bottoms=(SCORES, LABELS)),
    Row("HingeLoss", "hinge_loss_param { norm: L2 }", (SCORES, LABELS)),
    Row("Im2col", "convolution_param { kernel_size: [2, 3] stride: 2 pad: 1 }"),
    Row("InfogainLoss", "loss_param { ignore_label: 0 }", (MAP, PIXELS, Whole((1, 1, 4, 4), 3))),
    Row("InnerProduct", f"inner_product_param {{ num_output: 3 {FILLED} }}", (FIXED,)),
    Row(
        "InnerProduct", f"inner_product_param {{ num_output: 3 axis: -1 transpose: true {FILLED} }}", (FIXED,)
    ),
    Row("Log", "log_param { base: 10 scale: 2 shift: 4 }"),
    Row("LRN", "lrn_param { local_size: 3 k: 2 }"),
    Row("LRN", "lrn_param { norm_region: WITHIN_CHANNEL beta: 0.5 }"),
    Row("LSTM", RECURRENT % "", (*SEQUENCE, ("N", 2, 3))),
    Row("LSTM", RECURRENT % "expose_hidden: true", (*SEQUENCE, STATE, STATE), 3),
    Row("LSTMUnit", bottoms=((1, "N", 3), (1, "N", 12), Whole((1, "N"), 2)), tops=2, gradients=2),
    Row("MultinomialLogisticLoss", bottoms=(SCORES, LABELS)),
    Row("MVN", "mvn_param { eps: 0.2 }"),
    Row("MVN", "mvn_param { across_channels: true normalize_variance: false }"),
    Row("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", tops=2),
    Row("Pooling", "pooling_param { kernel_size: 2 stride: 3 pad_h: 1 pad_w: 0 }"),
    Row("Pooling", "pooling_param { pool: AVE kernel_size: 4 stride: 3 pad: 1 }"),
    Row("Pooling", "pooling_param { global_pooling: true }"),
    Row("Power", "power_param { power: 1.5 scale: -1 shift: 2 }"),
    Row("Power", "power_param { power: 0.5 scale: 0 }"),
    Row("PReLU"),
    Row("PReLU", "prelu_param { channel_shared: true }"),
    Row("Reduction", "reduction_param { operation: MEAN axis: 2 coeff: 3 }"),
    Row("Reduction", "reduction_param { operation: ASUM }"),
    Row("ReLU", "relu_param { negative_slope: -2 }"),
    Row("Reshape", "reshape_param { shape { dim: [0, 2, -1, 0] } }"),
    Row("RNN", RECURRENT % "", (*SEQUENCE, ("N", 2))),
    Row("Scale", "scale_param { bias_term: true axis: 1 }", (MAP, (4,))),
    Row("Scale", "scale_param { num_axes: 0 }"),
    Row("Sigmoid"),
    Row("SigmoidCrossEntropyLoss", "loss_param { ignore_label: 2 normalize: true }", (MAP, Whole(MAP, 3))),
    Row("Slice", "slice_param { axis: 2 slice_point: [1, 4] }", tops=3, gradients=2),
    Row("Softmax", "softmax_param { axis: -2 }"),
    Row("SoftmaxWithLoss", "loss_param { ignore_label: 1 } loss_weight: 2", (MAP, PIXELS)),
    Row("SoftmaxWithLoss", "loss_param { normalization: FULL }", (MAP, PIXELS)),
    Row("Split", tops=2, gradients=2),
    Row("SPP", "spp_param { pyramid_height: 3 pool: AVE }", (FIXED,)),
    Row("TanH"),
    Row("Threshold", "threshold_param { threshold: 0.2 }", gradients=0),
    Row("Tile", "tile_param { axis: 2 tiles: 3 }"),
]

VECTOR, CLASSES, TRUTHS = ("N", 4), Whole(("N",), 4), Whole((1, 1, 9, 8), 2)
REGIONS = Whole(("R", 5), 12)
WEIGHTED = "loss_param { weight_by_label_freqs: true class_weighting: [1, 2, 3, 4] }"
FORKS = [
    Row("Axpy", bottoms=(("N", 4, 1, 1), MAP, MAP)),
    Row("BatchNorm", 'batch_norm_param { scale_filler { type: "uniform" } }', phase="train"),
    Row("BN", "bn_param { scale_filler { value: 2 } }"),
    Row("BN", "bn_param { slope_filler { value: 2 } frozen: true }"),
    Row(
        "CenterLoss",
        'center_loss_param { num_output: 4 center_filler { type: "xavier" } }',
        (VECTOR, CLASSES),
    ),
    Row("CosinAddm", "", (VECTOR, CLASSES)),
    Row(
        "DetectionEvaluate",
        "detection_evaluate_param { num_classes: 3 background_label_id: 2 }",
        (Whole((1, 1, "R", 7), 2), TRUTHS),
    ),
    Row("FocalLoss", "focal_loss_param { gamma: 1.5 }", (MAP, PIXELS), 2),
    Row(
        "InnerProduct",
        'inner_product_param { num_output: 3 normalize: true weight_filler { type: "xavier" } }',
        (VECTOR,),
    ),
    Row("LabelSpecificAdd", "label_specific_add_param { bias: -0.3 }", (VECTOR, CLASSES), 2, "train"),
    Row(
        "MarginInnerProduct",
        'margin_inner_product_param { num_output: 4 type: TRIPLE weight_filler { type: "xavier" } }',
        (VECTOR, CLASSES),
        2,
    ),
    Row(
        "MultiBoxLoss",
        "multibox_loss_param { num_classes: 3 background_label_id: 2 mining_type: NONE }",
        (("N", 20), ("N", 15), (1, 2, 20), TRUTHS),
    ),
    Row("Normalize", 'normalize_param { normalize_type: "L1" }', tops=2),
    Row("Clip", "clip_param { min: -0.5 max: 0.2 }"),
    Row("ConvolutionDepthwise", conv("kernel_size: 3")),
    Row("CropCenter", "crop_center_param { crop_size: [0, 0, 2, 1] }"),
    Row("DepthwiseConvolution", conv("kernel_size: 3 stride: 2 group: 4")),
    Row(
        "DetectionOutput",
        "detection_output_param { num_classes: 3 keep_top_k: 4 nms_param { top_k: 3 } code_type: 2 }",
        (("N", 20), ("N", 15), (1, 2, 20)),
    ),
    Row("Dropout", "dropout_param { scale_train: false }"),
    Row("Interp", "interp_param { zoom_factor: 3 shrink_factor: 2 pad_beg: -1 }"),
    Row("Interp", bottoms=(("N", 2, 3, 3), MAP)),
    Row("Normalize", "norm_param { across_spatial: false channel_shared: false }"),
    Row("Permute", "permute_param { order: [3, 0] }"),
    Row("Pooling", "pooling_param { pool: STOCHASTIC kernel_size: 3 stride: 2 }", (Whole(MAP, 3),)),
    Row("PriorBox", "prior_box_param { min_size: 3 max_size: 5 aspect_ratio: 2 clip: true }", (MAP, MAP)),
    Row(
        "PSROIPooling",
        "psroi_pooling_param { spatial_scale: 0.5 output_dim: 1 group_size: 2 }",
        (MAP, REGIONS),
    ),
    Row(
        "Python",
        """python_param { module: "rpn.proposal_layer" layer: "ProposalLayer"
        param_str: "'feat_stride': 16\\n'scales': [2]" }""",
        ((1, 6, "H", "W"), (1, 12, "H", "W"), Whole((1, 3), 2)),
        tops=2,
    ),
    Row("ReLU6", "relu6_param { negative_slope: -10 }"),
    Row("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 3 }", (MAP, REGIONS)),
    Row("ShuffleChannel", "shuffle_channel_param { group: 2 }"),
    Row("SmoothL1Loss", "smooth_l1_loss_param { sigma: 2 }", (MAP, MAP, MAP, MAP)),
    Row("SoftmaxWithLoss", WEIGHTED, (MAP, PIXELS), 2),
    Row("Normalization"),
    Row("BalancedSigmoidCrossEntropyLoss", "", (MAP, Whole(MAP, 2))),
    Row("Swish", "swish_param { beta: 2 }"),
    Row("Upsample", "upsample_param { scale: 3 }"),
]

VOLUME = "N", 2, 5, "H", "W"
RPN = (1, 6, "H", "W"), (1, 12, "H", "W"), Whole((1, 3), 200)
FIELDS = "box_group_param { field_w: [20, 30] field_h: [30, 20] stride: 8 }"
DETECTIONS = "detection_output_param { num_classes: 3 keep_top_k: 4 code_type: CENTER_SIZE %s }"
PRIORS = (1, 2, 20)
FORKS += [
    Row("Add", bottoms=(MAP, (4, 1, 1))),
    Row(
        "BoxGroupOutput",
        f"box_group_output_param {{ {FIELDS} fg_thr: 1.2 max_nms_num: 30 max_post_nms_num: 9 }}",
        ((4, 2, "H", "W"), (4, 4, "H", "W")),
        tops=2,
    ),
    Row(
        "BatchToSpaceND",
        "batch_to_space_nd_param { block_shape: [1, 2] crops: [0, 0, 1, 0] }",
        ((4, 2, "H", "W"),),
    ),
    Row(
        "SpaceToBatchND",
        "space_to_batch_nd_param { block_shape: [1, 2] paddings: [0, 0, 1, 0] }",
        (("N", 2, 7, "W"),),
    ),
    Row("Eltwise", "eltwise_param { operation: MIN }", (MAP, MAP, MAP)),
    Row("ChannelScale", bottoms=(MAP, ("N", 1, "H", "W"))),
    Row("Concat", "concat_param { per_fla_fuse: true }", (MAP, ("N", 2, 3, 3))),
    Row("Convolution", conv("kernel_size: 3 stride: 2 pad_l: 2 pad_b: 1")),
    Row(
        "Convolution3D",
        f"convolution3d_param {{ num_output: 3 kernel_size: 3 kernel_depth: 2 {FILLED} }}",
        (VOLUME,),
    ),
    Row("CTCGreedyDecoder", bottoms=(("W", "N", 3), Whole(("W", "N"), 9))),
    Row("DecodeBBox", bottoms=(("R", 8), REGIONS)),
    Row(
        "DenseBlock",
        """denseblock_param { numTransition: 2 growthRate: 2 use_BC: true
        Filter_Filler { type: "msra" } BN_Scaler_Filler { value: 1 } }""",
    ),
    Row("DepthToSpace", 'depth_to_space_param { block_size: 2 data_format: "NCHW" }'),
    Row("DetectionOutput", DETECTIONS % "use_polygon: true", (("N", 60), ("N", 15), PRIORS), tops=2),
    Row("DetectionOutput", DETECTIONS % "", (("N", 20), ("N", 15), PRIORS, ("N", 10), ("N", 20))),
    Row("FixedNeuron", "fixed_param { bit_width: 2 }"),
    Row("Flip", "flip_param { flip_height: true }"),
    Row("HardSwish"),
    Row("Lstm", f"lstm_param {{ num_output: 3 {FILLED} }}", ((3, "N", 4),)),
    Row("Mish"),
    Row("Pad", "pad_param { paddings: [0, 0, 0, 1, 2, 0, 1, 1] constant_values: 3 }"),
    Row("Pooling", "pooling_param { pool: AVE_EXC_PAD kernel_size: 3 stride: 2 pad_t: 1 pad_r: 2 }"),
    Row("Pooling", "pooling_param { pool: AVE kernel_size: [2, 3, 3] stride: 2 pad: [0, 1, 1] }", (VOLUME,)),
    Row("Pooling3D", "pooling3d_param { kernel_size: 2 kernel_depth: 2 stride: 2 }", (VOLUME,)),
    Row(
        "PriorBoxClustered",
        "prior_box_param { width: [2, 3] height: [4, 1] denser_prior_boxes: true }",
        (MAP, MAP),
    ),
    Row(
        "Proposal", "proposal_param { ratio: [0.5, 1, 2] scale: 2 post_nms_topn: 9 min_size: 0 }", RPN, tops=2
    ),
    Row(
        "Python",
        """python_param { module: "layers.text_proposal_layer" layer: "ProposalLayer"
        param_str: "'feat_stride': 16" }""",
        ((1, 20, "H", "W"), (1, 20, "H", "W"), RPN[2]),
        tops=2,
    ),
    Row("Reshape", "reshape_param { pixelshuffler: 2 }"),
    Row("ResizeBilinear", 'resize_bilinear_param { scale_height: 2 output_width: 5 data_format: "NCHW" }'),
    Row("ResizeNearestNeighbor", "resize_nearest_neighbor_param { scale_height: 2 scale_width: 3 }"),
    Row("ResizeNearestNeighbor", "resize_nearest_neighbor_param { output_height: 5 align_corners: true }"),
    Row("Reverse", "reverse_param { axis: 2 }"),
    Row("ROIAlign", "roi_pooling_param { pooled_h: 2 pooled_w: 3 pad_ratio: 0.25 }", (MAP, REGIONS)),
    Row("ScaleRoute", "scale_route_param { low_scale: 2 }", (REGIONS, ("R", 3)), tops=2),
    Row("SeLu"),
    Row("SeLuDropout"),
    Row("Squeeze", "squeeze_param { axis: -2 }", (("N", 1, "W"),)),
    Row("Transpose", "transpose_param { dim: [3, 2, 0, 1] }"),
    Row("Unpooling", "unpooling_param { unpool_size: 3 }", (("N", 2, 1, 1), Whole(("N", 2, 1, 1), 9))),
    Row("UpsampleDarknet", "upsample_darknet_param { stride: 2 }"),
    Row(
        "YoloDetectionOutput",
        """yolo_detection_output_param { num_classes: 2 num_box: 2 biases: [1, 2, 3, 2]
        confidence_threshold: 0.5 }""",
        (("N", 14, "H", "W"),),
    ),
    Row(
        "Yolov3DetectionOutput",
        """yolov3_detection_output_param { num_classes: 2 num_box: 1 biases: [9, 20, 30, 12] mask: [1, 0]
        anchors_scale: [8, 4] confidence_threshold: 0.45 }""",
        (("N", 7, 3, 3), ("N", 7, "H", "W")),
    ),
]
