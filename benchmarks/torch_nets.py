"""The benchmarks' nets in PyTorch, with weights of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


class TorchNet:
    """A net's layers, channels-last. A detector ends at its raw heads, and its loss is a sum of squares.

    For inference, batch norm counts as folded into the convolution before it. A batch has the pictures first
    and the truths last. A layer that is not among the common ones below is a `NotImplementedError`.
    """

    def __init__(self, layers: Sequence[Any], example: Mapping[str, Any], training: bool) -> None:
        import torch

        self.torch, self.layers, self.training = torch, layers, training
        self.picture = next(iter(example))
        self._modules: dict[int, Any] = {}
        self.forward({name: torch.from_numpy(array) for name, array in example.items()})
        self.weights = torch.nn.ModuleList(
            m for m in self._modules.values() if isinstance(m, torch.nn.Module)
        )
        self.weights.to(memory_format=torch.channels_last).train(training)

    def tensors(self, batch: Mapping[str, Any], device: str = "cpu") -> dict[str, Any]:
        tensors = {name: self.torch.from_numpy(array).to(device) for name, array in batch.items()}
        tensors[self.picture] = tensors[self.picture].contiguous(memory_format=self.torch.channels_last)
        return tensors

    def forward(self, batch: Mapping[str, Any]) -> list[Any]:
        """The heads' inputs or the losses, if there are any, or else the last blob."""
        blobs, ends = {self.picture: batch[self.picture]}, []
        *_, truths = batch.values()
        for number, layer in enumerate(self.layers):
            bottoms = [blobs[name] for name in layer.bottom if name in blobs]
            if layer.type == "SoftmaxWithLoss":
                ends.append(self.torch.nn.functional.cross_entropy(bottoms[0], truths.long()))
            elif layer.type.startswith("Yolo") and bottoms:
                ends.append(bottoms[0].square().mean() if self.training else bottoms[0])
            elif layer.type == "MultiBoxLoss":
                ends += [x.square().mean() for x in bottoms[:2]]
            elif bottoms and layer.type not in ("Silence", "Detections", "PriorBox"):
                if number not in self._modules:
                    self._modules[number] = self._module(layer, bottoms[0].shape)
                y = self._modules[number](*bottoms)
                blobs.update(zip(layer.top, y if isinstance(y, tuple) else [y] * len(layer.top), strict=True))
        return ends or [y]

    def optimizer(self) -> Any:
        return self.torch.optim.SGD(
            self.weights.parameters(), lr=1e-3, momentum=0.9, weight_decay=5e-4, fused=True
        )

    def _module(self, layer: Any, shape: tuple[int, ...]) -> Any:
        torch, nn, conv, pool = self.torch, self.torch.nn, layer.convolution_param, layer.pooling_param
        match layer.type:
            case "Convolution" if len(conv.kernel_size) == 1:
                geometry = (
                    (conv.stride or [1])[0],
                    (conv.pad or [0])[0],
                    (conv.dilation or [1])[0],
                    conv.group,
                )
                bias = conv.bias_term or not self.training
                return nn.Conv2d(shape[1], conv.num_output, conv.kernel_size[0], *geometry, bias=bias)
            case "InnerProduct":
                return nn.Sequential(
                    nn.Flatten(), nn.Linear(np.prod(shape[1:]), layer.inner_product_param.num_output)
                )
            case "BatchNorm" if self.training:
                return nn.BatchNorm2d(shape[1])
            case "BatchNorm" | "Scale" | "Split":  # BatchNorm2d has the scale and the bias.
                return nn.Identity()
            case "ReLU":
                slope = layer.relu_param.negative_slope
                return nn.LeakyReLU(slope, inplace=True) if slope else nn.ReLU(inplace=True)
            case "Pooling" if pool.pool == pool.AVE and (
                pool.global_pooling or pool.kernel_size >= max(shape[2:])
            ):
                return nn.AdaptiveAvgPool2d(1)
            case "Pooling" if pool.kernel_size:
                kind = nn.AvgPool2d if pool.pool == pool.AVE else nn.MaxPool2d
                ceil = pool.ceil_mode and pool.round_mode == pool.CEIL
                return kind(pool.kernel_size, pool.stride, pool.pad, ceil_mode=ceil)
            case "PaddedPooling" if not (padded := layer.padded_pooling_param).average:
                margins = padded.padding // 2, padded.padding - padded.padding // 2
                strides = padded.stride_y, padded.stride_x
                return nn.Sequential(nn.ZeroPad2d(margins * 2), nn.MaxPool2d(padded.size, strides))
            case "Upsample":
                return nn.Upsample(scale_factor=layer.upsample_param.scale)
            case "Concat":
                return lambda *parts: torch.cat(parts, 1) if parts[1:] else parts[0]
            case "Permute":
                return lambda x: x.permute(*layer.permute_param.order)
            case "Flatten":
                return nn.Flatten(layer.flatten_param.axis, layer.flatten_param.end_axis)
            case "Slice":
                return lambda x: x.chunk(len(layer.top), 1)
            case "Eltwise":
                return torch.add
            case "Softmax":
                return nn.Softmax(1)
        raise NotImplementedError(f'the benchmark has no PyTorch form of the {layer.type} "{layer.name}"')
