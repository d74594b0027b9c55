"""How a block of threads holds a tile of the GEMM's output in its registers."""

from dataclasses import dataclass

# A warp's accumulators are fragments of 16 rows by 8 columns, four side by side. Of each, lane 4g + t holds
# rows g and g + 8 at columns 2t and 2t + 1. That is the layout of mma.sync, and fp32 keeps to it.
ROWS, COLUMNS, WIDE = 16, 8, 4


@dataclass(frozen=True)
class Tile:
    """A block's accumulators. Each warp has `tall` by `WIDE` fragments: 128×128 is 2 by 4 warps of 64×32."""

    rows: int
    columns: int
    tall: int

    @property
    def warps(self) -> tuple[int, int]:
        return self.rows // (self.tall * ROWS), self.columns // (WIDE * COLUMNS)


TILES = Tile(128, 128, 4), Tile(128, 64, 2), Tile(64, 64, 2), Tile(128, 32, 2), Tile(32, 64, 1)
