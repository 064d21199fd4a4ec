"""How the paper trains PointNet, Transolver and GNOT."""

from typing import Any

from baselines.training.settings import PAPER_PROTOCOL

NEURAL_SOLVER_PROTOCOL: dict[str, Any] = PAPER_PROTOCOL | {
    "optimiser": "adamw",
    "learning_rate": 5e-4,
    "weight_decay": 1e-5,
    "schedule": "one-cycle",
    "epochs": 500,  # NeuralSolver's default; the paper gives none
    "batch_size": 64,
}
