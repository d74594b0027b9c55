"""Caffe's files: prototxt and solver definitions, and weights as caffemodel or HDF5."""

from dataclasses import replace

from netc.errors import Error, warn
from netc.files import AnyPath, Contents
from netc.frontends.caffe.blobs import to_array
from netc.frontends.caffe.caffemodel import read_caffemodel, write_caffemodel
from netc.frontends.caffe.hdf5 import MAGIC, read_hdf5, write_hdf5
from netc.frontends.caffe.printing import noted_preprocessing, write_prototxt
from netc.frontends.caffe.text import parse
from netc.frontends.caffe.unknown import refuse_unknown, refuse_unknown_in
from netc.frontends.caffe.upgrade import upgraded_layers
from netc.frontends.sources import model_source
from netc.ir import Model, Origin, Source, Weights
from netc.proto.schema import LayerParameter, NetParameter, SolverParameter

__all__ = [
    "DIALECTS",
    "UNTRAINED",
    "as_model",
    "parse",
    "read",
    "read_solver",
    "read_weights",
    "refuse_unknown",
    "refuse_unknown_in",
    "to_array",
    "write_caffemodel",
    "write_hdf5",
    "write_prototxt",
]

DIALECTS = "bvlc", "hed", "openvino"
# The net's name in a caffemodel of initial values. Caffe ignores it, and no snapshot inherits it.
UNTRAINED = "netc: untrained"

_SOLVER_TYPES = "SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"


def read(prototxt: Source, weights: Source | None = None, dialect: str | None = None) -> Model:
    model = as_model(*parse(prototxt, NetParameter), dialect)
    stored = read_weights(weights, model.proto) if weights else None
    return replace(model, weights=stored, preprocessing=noted_preprocessing(prototxt))


def as_model(net: NetParameter, origin: Origin, dialect: str | None = None) -> Model:
    """A parsed net, upgraded. The passes tell its fork, and which layers' unknown fields count."""
    refuse_unknown([origin])
    layers = upgraded_layers(net, origin)
    if not layers:
        raise Error("this net has no layers", origin.where)
    _warn_of_integers(net, origin, layers)
    model = Model(net, (), origin.where.file, dialect or "caffe").with_layers(layers)
    for old in "layers", "input", "input_shape", "input_dim":
        model.proto.ClearField(old)
    return model


def _warn_of_integers(net: NetParameter, origin: Origin, layers: list[tuple[LayerParameter, Origin]]) -> None:
    """TI's and Intel's forks can compute in integers, from the float weights that they otherwise use."""
    places = [origin.of("quantize")] * net.quantize
    places += [at.of("quantization_param") for layer, at in layers if layer.HasField("quantization_param")]
    if places:
        warn(
            "this file asks for its fork's integer arithmetic, and netc gives the net's unrounded result",
            places[0],
        )


def read_weights(source: Source, net: NetParameter | None = None) -> Weights:
    """A caffemodel or an HDF5 file. With its `net`, the shared blobs that HDF5 omits are filled in."""
    if source.data.startswith(MAGIC):
        return Weights(source.name, read_hdf5(source, net or NetParameter()))
    marked = source.data.startswith(NetParameter(name=UNTRAINED).SerializeToString())
    return Weights(source.name, read_caffemodel(source), trained=not marked)


def read_solver(path: AnyPath | Contents) -> tuple[SolverParameter, Origin]:
    """A solver definition, with the old `solver_type` turned into `type`."""
    solver, origin = parse(model_source(path), SolverParameter)
    refuse_unknown([origin])
    if solver.HasField("solver_type"):
        if solver.HasField("type"):
            raise Error("this solver gives both type and solver_type", origin.of("solver_type"), "Keep type.")
        solver.type = _SOLVER_TYPES[solver.solver_type]
        solver.ClearField("solver_type")
    return solver, origin
