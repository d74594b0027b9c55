"""Scoring a run as it trains."""

from dataclasses import dataclass
from math import inf

LEAST_UPDATES_APART = 100


@dataclass
class Validation:
    """A score after every so many `epochs`. After `patience` of them without a better one, the run stops.

    `last` is the update of the latest score, and `stale` counts the scores since the `best`.
    """

    epochs: float
    iou_thresh: float
    patience: int | None
    last: int
    best: float = -inf
    stale: int = 0

    def is_due(self, t: int, updates_in_an_epoch: float) -> bool:
        return t - self.last >= max(int(self.epochs * updates_in_an_epoch), LEAST_UPDATES_APART)

    def note(self, score: float) -> bool:
        """Tell whether these are the weights to keep. A net that has found nothing yet tries no patience."""
        self.stale = 0 if score > self.best or self.best <= 0 else self.stale + 1
        self.best = max(self.best, score)
        return score == self.best

    @property
    def is_exhausted(self) -> bool:
        return self.patience is not None and self.stale >= self.patience
