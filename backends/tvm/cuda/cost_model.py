"""An analytical cost model of the GEMM on one SM, which ranks its tiles and split-Ks.

No GPU has been timed to check it, so every figure here is an estimate. The rates of arithmetic follow
those that NVIDIA publishes for an SM.
"""

from functools import cache
from math import prod

from netc.backends.tvm.cuda.launch import STEP_WORDS
from netc.backends.tvm.cuda.tile import TILES, Tile
from netc.backends.tvm.target import Gpu
from netc.graph.integers import ceil_div

FMAS_PER_CYCLE = 128  # In fp32.
TENSOR_CORE_WORDS_PER_CYCLE = 512  # Multiply-adds of 32-bit words: one in tf32, or two in fp16.
WORDS_LOADED_PER_CYCLE = 8  # From global memory.
UNHIDDEN = 0.5  # The share of the loading that arithmetic does not hide.
LOAD_LATENCY = 250  # Cycles for each of the steps in flight. Resident blocks wait for it together.
RESIDENT_FRAGMENT_ROWS = 32  # Summed over an SM's warps: what its registers hold at once.
EXTRA_STEPS = 3  # The prologue and the epilogue, as steps of the main loop.
LAUNCH_CYCLES = 5000  # For the kernel that adds up the slices of a split-K.
FLOATS_REDUCED_PER_CYCLE = 4  # Each of which is written once and read once.

MAX_SPLIT_K = 256
MIN_SLICE_STEPS = 4
CANDIDATES = 5
MIN_TUNED_WORK = 1 << 20  # Outputs times steps.


def cycles(tile: Tile, gpu: Gpu, batch: int, rows: int, steps: int, columns: int, split_k: int) -> float:
    """A GEMM's time. Its blocks go through the SMs in waves: 200 blocks on 132 SMs take two."""
    rate = FMAS_PER_CYCLE if gpu.precision == "fp32" else TENSOR_CORE_WORDS_PER_CYCLE
    arithmetic = tile.rows * tile.columns * STEP_WORDS / rate
    loading = (tile.rows + tile.columns) * STEP_WORDS / WORDS_LOADED_PER_CYCLE
    blocks = batch * split_k * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns)
    waves, resident = ceil_div(blocks, gpu.sm_count), RESIDENT_FRAGMENT_ROWS // (tile.tall * prod(tile.warps))
    step = max(
        waves * (arithmetic + loading * UNHIDDEN), waves * loading, ceil_div(waves, resident) * LOAD_LATENCY
    )
    partials = split_k * batch * rows * columns
    reducing = LAUNCH_CYCLES + 2 * partials / (FLOATS_REDUCED_PER_CYCLE * gpu.sm_count) if split_k > 1 else 0
    return (ceil_div(steps, split_k) + EXTRA_STEPS) * step + reducing


@cache
def best_plans(
    gpu: Gpu, batch: int, rows: int, steps: int, columns: int, divisible: bool
) -> list[tuple[Tile, int]]:
    """Tiles, best first, each with its split-K: more than one slice, if tiles alone would leave SMs idle.

    The rest are those worth timing beside the first. Work that takes less than a launch has none.
    """
    powers = (1 << n for n in range(MAX_SPLIT_K.bit_length()))
    splits = [n for n in powers if n == 1 or (divisible and MIN_SLICE_STEPS * n <= steps)]
    times = {(tile, n): cycles(tile, gpu, batch, rows, steps, columns, n) for n in splits for tile in TILES}
    plans = sorted(times, key=times.__getitem__)
    return plans[: CANDIDATES if batch * rows * steps * columns > MIN_TUNED_WORK else 1]
