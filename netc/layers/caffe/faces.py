"""The losses and margins of face recognition, which draw the features of one class together."""

from math import cos, pi, sin

from netc.graph import Value, ops
from netc.layers.caffe.linear import rows, unit_rows
from netc.layers.caffe.losses import Labels, loss_with_gradient, total
from netc.layers.layer import Layer
from netc.layers.registry import lowers


@lowers("CenterLoss", loss=True)
def center_loss(layer: Layer, x: Value, label: Value) -> Value:
    """Half the squared distance of each item from a learned centre of its class (caffe-face)."""
    x = rows(x, layer.axis("center_loss_param.axis", x))
    shape = layer.positive("center_loss_param.num_output"), x.shape[1]
    labels = Labels.of(layer, x, label, 1).indices
    centres = ops.take(
        layer.blob(shape, layer.proto.center_loss_param.center_filler), labels.reshape(-1), axis=0
    )
    distances = x - ops.stop_gradient(centres)
    # A centre moves by the mean of its distances, with one more in the count, whatever the loss's weight.
    members = ops.reduce_sum(ops.equal(labels, labels.reshape(1, -1)), axes=(1,))
    weight = next(iter(layer.proto.loss_weight), 1) or 1
    pull = loss_with_gradient(ops.as_value(0), centres, -distances / ((members + 1) * weight))
    return total(distances * distances) / (2 * x.shape[0]) + pull


def _runs_before(layer: Layer) -> Value:
    """How often the layer has run."""
    count = layer.state((1,))
    layer.update(count, count + 1)
    return count


@lowers("MarginInnerProduct")
def margin_inner_product(layer: Layer, x: Value, label: Value) -> list[Value]:
    """A-Softmax's scores, with the angle to the right class multiplied. A second top has λ (SphereFace)."""
    param, axis = layer.proto.margin_inner_product_param, layer.axis("margin_inner_product_param.axis", x)
    outer, x, classes = x.shape[:axis], rows(x, axis), layer.positive("margin_inner_product_param.num_output")
    weights = unit_rows(layer, layer.blob((classes, x.shape[1]), param.weight_filler))
    scores = x @ weights.transpose(1, 0)
    labels = Labels.of(layer, scores, label, 1)
    annealed = ops.power(
        (_runs_before(layer) + (param.iteration + 1)) * param.gamma + 1, exponent=-param.power
    )
    blend = ops.maximum(annealed * param.base, param.lambda_min)

    own = ops.take(weights, labels.indices.reshape(-1), axis=0)
    length, score = ops.sqrt(ops.reduce_sum(x * x, axes=(1,))), labels.pick(scores)
    cosine = score / length
    psi, slope = _psi(cosine, param.type + 1)
    # The margin passes nothing to the weights, and to x the derivative of |x| psi with its two factors
    # scaled to a joint length of 1.
    along_x = (psi - cosine * slope) / length
    dx = (own * slope + x * along_x) / ops.sqrt(slope * slope + along_x * along_x) - own
    change = ops.with_gradient(length * psi - score, ops.reduce_sum(x * ops.stop_gradient(dx), axes=(1,)))
    return [(scores + labels.one_hot * (change / (blend + 1))).reshape(*outer, classes), blend]


def _psi(cosine: Value, m: int) -> tuple[Value, Value]:
    """(-1)^k cos(mθ) - 2k for θ in [kπ/m, (k + 1)π/m], and its derivative by cos θ."""
    # Chebyshev's polynomials: T(m) is cos(mθ), and m U(m - 1) its derivative.
    t, u, sign, k = cosine, ops.as_value(1), ops.as_value(1), ops.as_value(0)
    for step in range(1, m):
        t, u = t * cosine - u * (1 - cosine * cosine), u * cosine + t
        past = cosine < cos(step * pi / m)
        sign, k = sign * (1 - 2 * past), k + past
    return sign * t - 2 * k, sign * u * m


@lowers("LabelSpecificAdd")
def label_specific_add(layer: Layer, x: Value, label: Value) -> list[Value]:
    """In training, adds a `bias` to the right class's cosine. A second top has the bias (AM-Softmax)."""
    param, scores = layer.proto.label_specific_add_param, rows(x, 1)
    labels, bias = Labels.of(layer, scores, label, 1), ops.as_value([param.bias])
    if not layer.training:  # The fork does so even under transform_test.
        return [x, bias]
    if param.HasField("bias_base"):
        growth = ops.power(
            (_runs_before(layer) + param.iteration) * param.bias_gamma + 1, exponent=param.bias_power
        )
        bias = ops.minimum(ops.maximum(growth + (param.bias_base - 1), param.bias_min), param.bias_max)
    return [(scores + labels.one_hot * ops.stop_gradient((scores > -bias) * bias)).reshape(*x.shape), bias]


@lowers("CosinAddm")
def cosin_add_m(layer: Layer, x: Value, label: Value) -> Value:
    """Adds `m` to the angle of the right class's cosine (ArcFace)."""
    m, scores = layer.proto.cosin_add_m_param.m, rows(x, 1)
    if not 0 <= m <= pi:
        raise layer.error("needs an m from 0 to π", "cosin_add_m_param.m")
    labels = Labels.of(layer, scores, label, 1)
    own = labels.pick(scores)
    cosine = ops.minimum(own, 1)
    sine = ops.sqrt(ops.relu(1 - cosine * cosine))
    turns = cosine > cos(pi - m)  # Past π the cosine would rise again, so a constant is taken off instead.
    new = ops.where(turns, cosine * cos(m) - sine * sin(m), cosine - m * sin(m))
    slope = ops.where(turns * sine, cos(m) + cosine * sin(m) / sine, 1)
    change = ops.with_gradient(new - own, own * ops.stop_gradient(slope - 1))
    return (scores + labels.one_hot * change).reshape(*x.shape)
