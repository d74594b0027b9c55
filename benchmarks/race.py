"""Timing several engines fairly: each in a process of its own, in rounds, with the others stopped."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from statistics import median
from typing import Any

Engine = Callable[[], Callable[[], Any]]  # Sets itself up, and gives the function to time.
TIME_SLICE = 0.25  # Seconds.


def _serve(engine: Engine, pipe: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Some peers chatter.
    run = engine()
    pipe.send(run())
    while pipe.recv():
        seconds: list[float] = []
        while sum(seconds) < TIME_SLICE or (len(seconds) < 3 and sum(seconds) < 1):
            start = time.perf_counter()
            run()
            seconds.append(time.perf_counter() - start)
        pipe.send(median(seconds[1:] or seconds))  # The first run finds the others' data in the caches.


def race(engines: Mapping[str, Engine], rounds: int) -> tuple[dict[str, float], dict[str, Any]]:
    """Each engine's median time in milliseconds, and its first result, unless it fails to start."""
    context, workers, results = multiprocessing.get_context("spawn"), {}, {}
    try:
        for name, engine in engines.items():
            pipe, far_end = context.Pipe()
            process = context.Process(target=_serve, args=(engine, far_end))
            process.start()
            far_end.close()
            try:
                results[name] = pipe.recv()
            except EOFError:
                continue
            assert process.pid
            workers[name] = process.pid, pipe
            os.kill(process.pid, signal.SIGSTOP)  # Idle thread pools spin.
        medians: dict[str, list[float]] = {name: [] for name in workers}
        for _ in range(rounds):
            for name, (pid, pipe) in workers.items():
                os.kill(pid, signal.SIGCONT)
                pipe.send(True)
                medians[name].append(pipe.recv())
                os.kill(pid, signal.SIGSTOP)
    finally:
        for child in multiprocessing.active_children():
            child.kill()
            child.join()
    return {name: 1e3 * median(seconds) for name, seconds in medians.items()}, results
