"""Tasks, scoring, models and training. Scoring needs no torch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from baselines.airfoil.model import AirfoilModel
    from baselines.design_space import DesignSpace
    from baselines.fields.loader import SurfaceLoader
    from baselines.fields.spec import FieldSpec
    from baselines.fields.surrogate import Surrogate
    from baselines.inverse.model import PlanformModel
    from baselines.scoring.score import score
    from baselines.submission import SubmissionWriter
    from hub.resolve import open_view

__all__ = [
    "AirfoilModel",
    "DesignSpace",
    "FieldSpec",
    "PlanformModel",
    "SubmissionWriter",
    "SurfaceLoader",
    "Surrogate",
    "open_view",
    "score",
]

# Imported on first use, so that the command line starts quickly and the plain install needs no torch.
_HOMES = {
    "AirfoilModel": "baselines.airfoil.model",
    "DesignSpace": "baselines.design_space",
    "FieldSpec": "baselines.fields.spec",
    "PlanformModel": "baselines.inverse.model",
    "SubmissionWriter": "baselines.submission",
    "SurfaceLoader": "baselines.fields.loader",
    "Surrogate": "baselines.fields.surrogate",
    "open_view": "hub.resolve",
    "score": "baselines.scoring.score",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return resolve_name(f"{_HOMES[name]}:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
