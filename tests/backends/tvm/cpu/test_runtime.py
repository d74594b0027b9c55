"""The threads that run a module."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from netc.backends import Target, tvm
from tests.backends.tvm.checking import assert_right
from tests.backends.tvm.graphs import INPUTS, small_net


def test_threads_share_a_program_and_keep_their_cores():
    program, cores = tvm.build(small_net(), Target(threads=2)), os.sched_getaffinity(0)
    with ThreadPoolExecutor(3) as pool:
        for outputs in pool.map(program.run, [INPUTS] * 9):
            assert_right(outputs)
    assert_right(program.run(INPUTS))
    assert os.sched_getaffinity(0) == cores


def test_a_thread_that_leaves_the_callers_core_may_return_to_it():
    program, cores = tvm.build(small_net(), Target(threads=2)), os.sched_getaffinity(0)

    def chase():
        before = set(Path("/proc/self/task").iterdir())
        program.run(INPUTS)
        team = set(Path("/proc/self/task").iterdir()) - before
        for core in [*cores] * 4:
            os.sched_setaffinity(0, {core})
            program.run(INPUTS)
        return [os.sched_getaffinity(int(thread.name)) for thread in team]

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(chase).result() == [cores] * (len(cores) > 1)
