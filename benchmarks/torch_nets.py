"""The benchmarks' nets in PyTorch, with weights of its own, and batches to train on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def batch_for(shape: tuple[int, ...]) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    boxes = rng.uniform(0.2, 0.6, (shape[0], 6, 5)).astype(np.float32)
    boxes[..., 4] = labels = rng.integers(0, 10, (shape[0], 1)).astype(np.float32)
    return {
        "data": rng.random(shape, np.float32),
        **({"label": labels[:, 0]} if shape[1] == 1 else {"boxes": boxes}),
    }


class TorchNet:
    """A net's layers, channels-last. A YOLO ends at its raw heads, and its loss is a bare sum of squares.

    For inference, batch norm counts as folded into the convolution before it.
    """

    def __init__(self, layers: Sequence[Any], example: Mapping[str, Any], training: bool) -> None:
        import torch

        self.torch, self.layers, self.training = torch, layers, training
        self._modules: dict[int, Any] = {}
        self.forward({name: torch.from_numpy(array) for name, array in example.items()})
        self.weights = torch.nn.ModuleList(
            m for m in self._modules.values() if isinstance(m, torch.nn.Module)
        )
        self.weights.to(memory_format=torch.channels_last).train(training)

    def tensors(self, batch: Mapping[str, Any], device: str = "cpu") -> dict[str, Any]:
        tensors = {name: self.torch.from_numpy(array).to(device) for name, array in batch.items()}
        return {**tensors, "data": tensors["data"].contiguous(memory_format=self.torch.channels_last)}

    def forward(self, batch: Mapping[str, Any]) -> list[Any]:
        """The heads' inputs or the losses, if there are any, or else the last blob."""
        blobs, ends = {"data": batch["data"]}, []
        for number, layer in enumerate(self.layers):
            bottoms = [blobs[name] for name in layer.bottom if name in blobs]
            if layer.type == "SoftmaxWithLoss":
                ends.append(self.torch.nn.functional.cross_entropy(bottoms[0], batch["label"].long()))
            elif layer.type.startswith("Yolo") and bottoms:
                ends.append(bottoms[0].square().mean() if self.training else bottoms[0])
            elif bottoms and layer.type not in ("Silence", "Detections"):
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
            case "Convolution":
                geometry = conv.kernel_size[0], (conv.stride or [1])[0], (conv.pad or [0])[0]
                return nn.Conv2d(
                    shape[1], conv.num_output, *geometry, bias=conv.bias_term or not self.training
                )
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
            case "Pooling" if pool.pool == pool.AVE:
                return nn.AdaptiveAvgPool2d(1)
            case "Pooling":
                return nn.MaxPool2d(pool.kernel_size, pool.stride, ceil_mode=True)
            case "Upsample":
                return nn.Upsample(scale_factor=layer.upsample_param.scale)
            case "Concat":
                return lambda *parts: torch.cat(parts, 1) if parts[1:] else parts[0]
            case "Slice":
                return lambda x: x.chunk(len(layer.top), 1)
            case "Eltwise":
                return torch.add
            case "Softmax":
                return nn.Softmax(1)
        # Darknet's pooling with stride 1, which pads after the map alone.
        assert "Pool" in layer.type, layer.type
        return nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), nn.MaxPool2d(2, 1))
