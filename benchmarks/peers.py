"""The peers in each precision, on a float32 ONNX file. Each gives a function that returns the outputs."""

import importlib.util
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

Run = Callable[[], Sequence[Any]]


def onnxruntime(model: Path, outputs: list[str], x: Any, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: x}
    return lambda: session.run(outputs, feed)


def openvino(model: Any, outputs: list[str], x: Any, threads: int, floats: str | None = "f32") -> Run:
    """With no type of `floats` it takes its default: bfloat16, where the processor has that."""
    import openvino

    config = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    config |= {"INFERENCE_PRECISION_HINT": floats} if floats else {}
    request = openvino.Core().compile_model(model, "CPU", config).create_infer_request()

    def run() -> list[Any]:
        results = request.infer([x], share_inputs=True, share_outputs=True)
        return [results[name] for name in outputs]

    return run


def ncnn(model: Path, outputs: list[str], x: Any, threads: int) -> Run:
    """ncnn has no batches, so it takes the items in turn."""
    import ncnn

    package = importlib.util.find_spec("pnnx")  # Its Python side wants PyTorch, and its program does not.
    assert package and package.origin
    if not model.with_suffix(".ncnn.bin").exists():
        command = [Path(package.origin).with_name("pnnx"), model.name, "fp16=0"]
        subprocess.run(command, cwd=model.parent, check=True, capture_output=True)
    net = ncnn.Net()
    net.opt.num_threads = threads
    for option in "use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_storage":
        setattr(net.opt, option, False)
    net.load_param(str(model.with_suffix(".ncnn.param")))
    net.load_model(str(model.with_suffix(".ncnn.bin")))

    def run_one(item: Any) -> list[Any]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(item))
            return [np.array(extractor.extract(f"out{i}")[1]) for i in range(len(outputs))]

    return lambda: list(zip(*map(run_one, x), strict=True))


def mnn(model: Path, outputs: list[str], x: Any, threads: int) -> Run:
    import MNN

    # The compiled converter, since its wrapper reports each use to its makers.
    converted = str(model.with_suffix(".mnn"))
    arguments = ["mnnconvert", "-f", "ONNX", "--modelFile", str(model), "--MNNModel", converted]
    if not Path(converted).exists():
        script = "import sys, _tools; _tools.mnnconvert(sys.argv[1:])"
        subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    interpreter = MNN.Interpreter(converted)
    session = interpreter.createSession({"numThread": threads, "precision": "high"})
    source = MNN.Tensor(x.shape, MNN.Halide_Type_Float, x, MNN.Tensor_DimensionType_Caffe)
    inner = [interpreter.getSessionOutput(session, name) for name in outputs]
    copies = [MNN.Tensor(y.getShape(), MNN.Halide_Type_Float, MNN.Tensor_DimensionType_Caffe) for y in inner]

    def run() -> list[Any]:
        interpreter.getSessionInput(session).copyFrom(source)
        interpreter.runSession(session)
        for y, copy in zip(inner, copies, strict=True):
            y.copyToHostTensor(copy)
        return [copy.getNumpyData() for copy in copies]

    return run


def opencv(model: Path, outputs: list[str], x: Any, threads: int) -> Run:
    import cv2

    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromONNX(str(model))

    def run() -> Sequence[Any]:
        net.setInput(x)
        return net.forward(outputs)

    return run


def onnxruntime_int8(model: Path, outputs: list[str], x: Any, threads: int) -> Run:
    """Quantized by its own tool. Its weights have 7 bits, since 8 would saturate without VNNI."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_static

    if not (quantized := model.with_suffix(".ort8.onnx")).exists():
        feeds = iter([{onnx.load(model).graph.input[0].name: x}])
        reader = SimpleNamespace(get_next=lambda: next(feeds, None))
        types = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QInt8}
        quantize_static(model, quantized, reader, per_channel=True, reduce_range=True, **types)
    return onnxruntime(quantized, outputs, x, threads)


def openvino_int8(model: Path, outputs: list[str], x: Any, threads: int) -> Run:
    """Quantized by NNCF. Its bias correction changes no kernel, and would only take time."""
    import nncf
    import openvino as ov

    if not (quantized := model.with_suffix(".nncf.xml")).exists():
        settings = nncf.AdvancedQuantizationParameters(disable_bias_correction=True)
        read = ov.Core().read_model(model)
        rounded = nncf.quantize(read, nncf.Dataset([x]), subset_size=1, advanced_parameters=settings)
        ov.save_model(rounded, quantized, compress_to_fp16=False)
    return openvino(quantized, outputs, x, threads, floats=None)


def on_our_int8(peer: Callable[..., Run], model: Path, *arguments: Any) -> Run:
    return peer(int8_beside(model), *arguments)


def int8_beside(model: Path) -> Path:
    """The name of netc's own QDQ file."""
    return model.with_suffix(".int8.onnx")


PEERS: dict[str, dict[str, Callable[..., Run]]] = {
    "fp32": {"ONNX Runtime": onnxruntime, "OpenVINO": openvino, "ncnn": ncnn, "MNN": mnn, "OpenCV": opencv},
    "half": {"OpenVINO": partial(openvino, floats=None)},
    "int8": {
        "ONNX Runtime": onnxruntime_int8,
        "OpenVINO": openvino_int8,
        "ONNX Runtime on netc's file": partial(on_our_int8, onnxruntime),
        "OpenVINO on netc's file": partial(on_our_int8, partial(openvino, floats=None)),
    },
}
