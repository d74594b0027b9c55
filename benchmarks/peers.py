"""The peers, each set to float32, on an ONNX file. Each gives a function that returns the outputs."""

import importlib.util
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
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


def openvino(model: Path, outputs: list[str], x: Any, threads: int) -> Run:
    import openvino

    config = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
    }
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


PEERS = {"ONNX Runtime": onnxruntime, "OpenVINO": openvino, "ncnn": ncnn, "MNN": mnn, "OpenCV": opencv}
