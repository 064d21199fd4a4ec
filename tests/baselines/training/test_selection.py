import pytest
import torch

from baselines.training.selection import Selection
from baselines.training.settings import PAPER_PROTOCOL, SurfaceTraining


@pytest.mark.parametrize(("best_epoch", "last_epoch"), [(1, 80), (50, 80), (51, 81), (79, 109)])
def test_the_papers_stopping_waits_thirty_epochs_after_a_warmup_of_fifty(best_epoch, last_epoch):
    selection, epoch = Selection(), 0
    while not selection.out_of_patience:
        epoch += 1
        selection.observe(max(best_epoch - epoch, 0), epoch, SurfaceTraining(**PAPER_PROTOCOL))
    assert (selection.best_epoch, epoch) == (best_epoch, last_epoch)


def test_a_plateau_lowers_the_rate_when_torchs_scheduler_does():
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1)
    theirs, ours = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser), Selection()
    for epoch, loss in enumerate([5, 4, *[6] * 15, 3, *[3] * 25], 1):
        theirs.step(loss)
        ours.observe(loss, epoch, SurfaceTraining(schedule="plateau"))
        assert ours.plateau_factor == pytest.approx(optimiser.param_groups[0]["lr"])
    assert ours.plateau_factor == pytest.approx(1e-3)
