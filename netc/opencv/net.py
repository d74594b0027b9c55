"""A net with the interface of OpenCV 4's cv2.dnn.Net."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, overload

import numpy as np

import netc.net
from netc import backends
from netc.backends import ONNX_RUNTIME, Target
from netc.backends.cores import usable_cores
from netc.backends.migration import Migration
from netc.errors import Error, Location, did_you_mean, require, warn
from netc.export import opencv_layers
from netc.export.layouts import as_in_opencv
from netc.graph import Array, Graph
from netc.graph.dim import NamedShapes
from netc.ir import Weights
from netc.layers.layer import States
from netc.module import dynamic_program
from netc.opencv.custom import with_custom_layers
from netc.opencv.errors import also_opencvs
from netc.shapes import ShapeCache, shape_key, widened

_BIASED = {
    "Convolution": "convolution_param",
    "Deconvolution": "convolution_param",
    "InnerProduct": "inner_product_param",
}


class Layer:
    """What `getLayer` gives. Assigning to `blobs` changes the net's weights."""

    def __init__(self, net: "Net", name: str, type: str, source: str) -> None:
        self._net, self.name, self.type, self._source = net, name, type, source

    @property
    def blobs(self) -> tuple[Array, ...]:
        weights = self._net.source.model.weights
        return tuple(array.copy() for array in weights.blobs.get(self._source, ())) if weights else ()

    @blobs.setter
    def blobs(self, arrays: Sequence[Array]) -> None:
        model = self._net.source.model.with_layers(self._net.source.model.layers)
        for layer in model.proto.layer:
            if layer.name == self._source and (block := _BIASED.get(layer.type)):
                getattr(layer, block).bias_term = len(arrays) > 1  # To OpenCV the count of blobs tells.
        weights = model.weights or Weights(model.file, {})
        blobs = {**weights.blobs, self._source: [np.array(array, np.float32) for array in arrays]}
        self._net.use(replace(self._net.source, model=replace(model, weights=replace(weights, blobs=blobs))))

    def outputNameToIndex(self, outputName: str) -> int:
        inputs = [] if self._source else [*self._net.source.declared_inputs]
        return inputs.index(outputName) if outputName in inputs else -1


class Net:
    """It takes inputs of any size. It is compiled for the first, until it has seen which axes vary."""

    def __init__(self, source: netc.net.Net, backend: str | None, thresh: float | None) -> None:
        self._layers = {layer.name: layer for layer in opencv_layers.table(source)}
        self._target, self._wants_gpu, self._thresh = Target(backend), False, thresh
        self._inputs: dict[str, Array] = {}
        self._axes: dict[str, tuple[int | str, ...]] = {}
        self._programs = ShapeCache(self._compile)
        self._ticks = 0
        self.use(with_custom_layers(source))

    def use(self, source: netc.net.Net) -> None:
        """Compile this net from now on."""
        self.source = source
        self._programs.clear()

    @also_opencvs()
    def setInput(self, blob: Array, name: str = "", scalefactor: float = 1.0, mean: Any = 0) -> None:
        """From an array or a UMat."""
        names = [*self.source.declared_inputs]
        if (name := name or next(iter(names), "")) not in names:
            raise self._lacks("input", name, names)
        array = np.array(blob.get() if hasattr(blob, "get") else blob, np.float32, order="C")
        if np.any(mean):
            # Like any Scalar of OpenCV's, it is 0 for the channels that it leaves out.
            means = np.pad(np.ravel(mean), (0, array.shape[1]))[: array.shape[1]]
            array -= means.reshape(-1, *(1,) * (array.ndim - 2))
        if scalefactor != 1:
            array *= scalefactor
        self._inputs[name] = array
        if (axes := widened(name, self._axes.get(name, ()), array.shape)) != self._axes.get(name):
            self._axes[name] = axes
            self._programs.clear()

    @overload
    def forward(self, outputName: str = "") -> Array: ...  # type: ignore[overload-overlap]
    @overload
    def forward(self, outputName: Sequence[str]) -> tuple[Array, ...]: ...
    @overload
    def forward(self, *, outBlobNames: Sequence[str]) -> tuple[Array, ...]: ...
    @also_opencvs()
    def forward(self, outputName: str | Sequence[str] = "", outBlobNames: Sequence[str] = ()) -> Any:
        """The output of the last layer or of a named one or, for a list of names, a tuple of outputs."""
        if not outBlobNames and isinstance(outputName, str):
            return self.forward([outputName or self.getUnconnectedOutLayersNames()[-1]])[0]
        names, clock = tuple(outBlobNames or outputName), require("cv2").getTickCount
        program = self._programs(names)
        start = clock()
        outputs = program.run(self._inputs)
        self._ticks = clock() - start
        return tuple(outputs[name] for name in names)

    def _compile(self, names: tuple[str, ...]) -> tuple[backends.Program, Graph]:
        layers, source, states = [self._layer(name) for name in names], self.source, States()

        def lower(shapes: NamedShapes) -> Graph:
            lowered = source.lower(shapes, [layer.blob for layer in layers], states=states)
            lowered.refuse_untrained()
            if unset := lowered.graph.inputs.keys() - shapes.keys():
                raise Error(
                    f'the input "{min(unset)}" has not been set', remedy="Call setInput before forward."
                )
            return as_in_opencv(lowered, layers, self._thresh)

        graph, migration = lower(dict(shape_key(self._inputs))), Migration(self._chosen_target())
        if any(isinstance(size, str) for axes in self._axes.values() for size in axes):
            return dynamic_program(dict(self._axes), lower, migration), graph
        return migration.build(graph), graph

    def _chosen_target(self) -> Target:
        threads = min(max(require("cv2").getNumThreads(), 1), usable_cores())
        if self._wants_gpu:
            try:
                backends.probe(target := Target(ONNX_RUNTIME.name, "cuda", threads))
                return target
            except Error as error:
                warn(f"{error.cause}; like OpenCV, netc goes on with the CPU")
                self._wants_gpu = False
        return replace(self._target, threads=threads)

    def _layer(self, name: str) -> opencv_layers.OpenCVLayer:
        """By OpenCV's name for it, by the file's, or by that of a blob which it is the last to write."""
        layers = self._layers.values()
        if layer := ({x.blob: x for x in layers} | {x.source: x for x in layers} | self._layers).get(name):
            return replace(layer, name=name)
        raise self._lacks("layer", name, [*self._layers])

    def _lacks(self, kind: str, name: object, known: Sequence[str]) -> Error:
        return Error(
            f'the net has no {kind} "{name}"',
            Location(self.source.model.file),
            did_you_mean(str(name), known),
        )

    def getLayerNames(self) -> tuple[str, ...]:
        return tuple(self._layers)

    def getLayerTypes(self) -> tuple[str, ...]:
        return tuple(sorted({layer.type for layer in self._layers.values()}))

    def getLayersCount(self, layerType: str) -> int:
        return sum(layer.type == layerType for layer in self._layers.values())

    def getLayerId(self, layer: str) -> int:
        """Layers count from 1, since 0 holds the inputs. An unknown one is -1."""
        numbered = [*enumerate(self._layers.values(), 1)]
        return ({x.source: i for i, x in numbered} | {x.name: i for i, x in numbered}).get(layer, -1)

    @also_opencvs()
    def getLayer(self, layerId: int | str) -> Layer:
        if layerId in (0, "_input"):
            return Layer(self, "_input", "", "")
        numbered = isinstance(layerId, Integral) and 0 < int(layerId) <= len(self._layers)
        layer = self._layer(self.getLayerNames()[int(layerId) - 1] if numbered else str(layerId))
        return Layer(self, layer.name, layer.type, layer.source)

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        return tuple(name for name, layer in self._layers.items() if layer.is_output)

    def getUnconnectedOutLayers(self) -> Array:
        return np.array([*map(self.getLayerId, self.getUnconnectedOutLayersNames())], np.int32)

    def getParam(self, layer: int | str, numParam: int = 0) -> Array:
        return self.getLayer(layer).blobs[numParam]

    def setParam(self, layer: int | str, numParam: int, blob: Array) -> None:
        blobs = self.getLayer(layer).blobs
        self.getLayer(layer).blobs = [*blobs[:numParam], blob, *blobs[numParam + 1 :]]

    def getPerfProfile(self) -> tuple[int, Array]:
        """The ticks that the last pass took. As OpenCV did for fused layers, it gives 0 for each."""
        return self._ticks, np.zeros(len(self._layers))

    def empty(self) -> bool:
        return not self._layers

    def setPreferableTarget(self, targetId: int) -> None:
        """CUDA's targets ask for ONNX Runtime's CUDA provider. All others mean the CPU."""
        dnn = require("cv2").dnn
        if (wants_gpu := targetId in (dnn.DNN_TARGET_CUDA, dnn.DNN_TARGET_CUDA_FP16)) != self._wants_gpu:
            self._wants_gpu = wants_gpu
            self._programs.clear()

    def enableWinograd(self, useWinograd: bool) -> None:
        """Without it, every convolution is computed directly."""
        if bool(useWinograd) != self._target.winograd:
            self._target = replace(self._target, winograd=bool(useWinograd))
            self._programs.clear()

    def setPreferableBackend(self, backendId: int) -> None:
        """A hint for OpenCV's engines, none of which runs this net."""

    enableFusion = setPreferableBackend
