"""The gradients of a net's learned blobs."""

from collections.abc import Mapping, Sequence

from netc.errors import Error
from netc.graph import Value
from netc.graph.autodiff import backward, influences
from netc.graph.value import Operand
from netc.layers import Parameter


def learned_gradients(seeds: Mapping[Value, Operand], parameters: Sequence[Parameter]) -> dict[Value, Value]:
    """As `backward`, for the blobs that learn. One that bears on the loss, yet cannot learn, is refused."""
    learned = [parameter for parameter in parameters if parameter.lr_mult]
    reached = backward(seeds, [parameter.value for parameter in learned])
    bearing = influences(seeds)
    for parameter in learned:
        if parameter.value in bearing and parameter.value not in reached:
            step = bearing[parameter.value].origin
            cause = (
                f'layer "{parameter.layer}" cannot learn: it reaches the loss only through'
                f' layer "{step}", which has no gradient'
            )
            remedy = "Freeze it with param { lr_mult: 0 }. In a plug-in, ops.with_gradient gives a step one."
            raise Error(cause, remedy=remedy)
    return reached
