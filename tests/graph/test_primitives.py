"""Every primitive gives its NumPy meaning on every back end."""

import numpy as np
import pytest

from netc import backends
from netc.backends import Target
from netc.graph import Graph, Primitive, ops
from netc.graph.evaluate import evaluate
from tests.graph.primitive_cases import CASES, assert_same, noise


def test_the_cases_cover_every_primitive():
    primitives = {op for op in vars(ops).values() if isinstance(op, Primitive)}
    assert {value.op for case in CASES.values() for value in case.graph().values} == primitives


@pytest.mark.parametrize("name", CASES)
def test_a_back_end_agrees_with_numpy(name, backend):
    graph, arrays = CASES[name].graph(), CASES[name].arrays()
    assert_same(backends.build(graph, Target(backend, threads=1)).run(arrays), evaluate(graph, arrays))


def test_updates_all_see_the_variables_from_before_the_run(backend):
    a, b = (ops.variable(array=np.full((2, 3), start, np.float32)) for start in (0, 1))
    program = backends.build(Graph({}, {"a": a}, {a: b, b: a + b}), Target(backend, threads=1))

    outputs = [program.run({})["a"] for _ in range(7)]

    assert [output[1, 2] for output in outputs] == [0, 1, 1, 2, 3, 5, 8]
    assert (a.array == 13).all()


def test_programs_share_a_variable_through_its_array(backend):
    array = noise(5, 7)
    x, written = ops.input(name="x", shape=(7,)), ops.variable(array=array)
    writer = backends.build(Graph({"x": x}, {}, {written: written + x}), Target(backend, threads=1))
    reader = backends.build(Graph({}, {"y": ops.variable(array=array) * 2}), Target(backend, threads=1))

    writer.run({"x": noise(7)})

    np.testing.assert_array_equal(reader.run({})["y"], (noise(5, 7) + noise(7)) * 2)


@pytest.mark.parametrize("name", ["input-and-constant-as-outputs", "one-value-twice"])
def test_outputs_are_the_callers_to_change(name, backend):
    graph, arrays = CASES[name].graph(), CASES[name].arrays()
    program = backends.build(graph, Target(backend, threads=1))
    expected = evaluate(graph, arrays)

    outputs = program.run(arrays)
    for output in outputs.values():
        output += 1

    assert_same(outputs, {name: array + 1 for name, array in expected.items()})
    assert_same(program.run(arrays), expected)


@pytest.mark.parametrize(("axis", "k"), [(0, 1), (1, 4), (2, 9), (2, 30)])
def test_top_k_is_the_start_of_a_stable_sort(axis, k):
    array = np.round(2 * noise(3, 7, 30))
    array[array == 2] = np.nan

    chosen = ops.top_k(array, axis=axis, k=k).array

    np.testing.assert_array_equal(chosen, np.argsort(-array, axis, kind="stable").take(range(k), axis))
