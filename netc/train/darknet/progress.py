"""The line that each fork logs after an update."""

from dataclasses import dataclass

from netc.train.darknet.settings import Settings
from netc.train.log import log

_UPDATES_IN_THE_PACE = 100


@dataclass
class Progress:
    """Running means of the loss and of an update's seconds, over the updates `done` in this run."""

    settings: Settings
    done: int = 0
    loss: float = 0.0
    pace: float = 0.0

    def log(self, t: int, loss: float, seconds: float, images: int, epochs: float) -> None:
        settings, self.done = self.settings, self.done + 1
        self.loss = 0.9 * self.loss + 0.1 * loss if self.done > 1 else loss
        # The first update is slow to start, so the second takes its place.
        self.pace += (seconds - self.pace) / min(max(self.done - 1, 1), _UPDATES_IN_THE_PACE)
        figures = loss, self.loss, settings.rate(t), seconds, images
        hours = self.pace * (settings.max_batches - t) / 3600
        if not settings.head:
            line = "%d, %.3f: %f, %f avg, %f rate, %f seconds, %d images, %f hours left"
            log.info(line, t, epochs, *figures, hours)
        elif settings.pjreddie:
            log.info("%d: %f, %f avg, %f rate, %f seconds, %d images", t, *figures)
        else:
            line = " %d: %f, %f avg loss, %f rate, %f seconds, %d images, %f hours left"
            log.info(line, t, *figures, hours)
