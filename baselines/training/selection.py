"""What the validation losses decide: the weights to keep, a lower rate on a plateau, and when to stop."""

import math
from dataclasses import dataclass

from baselines.training.settings import Training

# The defaults of torch's ReduceLROnPlateau.
PLATEAU_EPOCHS = 10
PLATEAU_FACTOR = 0.1


@dataclass
class Selection:
    best_loss: float = math.inf
    best_epoch: float = 0.0
    plateau_factor: float = 1.0
    plateau_epoch: float = 0.0
    out_of_patience: bool = False

    def observe(self, loss: float, epoch: float, settings: Training) -> bool:
        """Returns whether this loss is the best so far."""
        if improved := loss < self.best_loss:
            self.best_loss, self.best_epoch, self.plateau_epoch = loss, epoch, epoch
        if settings.schedule == "plateau" and epoch - self.plateau_epoch > PLATEAU_EPOCHS:
            self.plateau_factor, self.plateau_epoch = self.plateau_factor * PLATEAU_FACTOR, epoch
        if settings.patience:
            self.out_of_patience = epoch >= max(self.best_epoch, settings.warmup_epochs) + settings.patience
        return improved
