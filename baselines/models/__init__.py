"""What models are made of: base classes, layers and saved files. `MODELS` says where each model lives."""

import importlib.util

from baselines.registry import registered
from hub.errors import DataError

# Each is a `Model`, or a `FieldNetwork`, which is a model of one part.
MODELS = {
    "filmnet": "baselines.fields.models.filmnet:FiLMNet",
    "pointnet": "baselines.fields.models.pointnet:PointNet",
    "transolver": "baselines.fields.models.transolver:Transolver",
    "gnot": "baselines.fields.models.gnot:GNOT",
    "graphsage": "baselines.fields.models.graphsage:GraphSAGE",
    "graphunet": "baselines.fields.models.graphunet:GraphUNet",
    "geotransolver": "baselines.fields.models.geotransolver:GeoTransolver",
    "abupt": "baselines.fields.models.abupt:ABUPT",
    "wingnet": "baselines.fields.models.wingnet:WingNet",
    "mean": "baselines.fields.models.mean:Mean",
    "nearest": "baselines.fields.models.nearest:Nearest",
    "coefficients": "baselines.coefficients.model:Coefficients",
    "cdm": "baselines.inverse.models.methods:CDM",
    "opt": "baselines.inverse.models.methods:Opt",
    "cdm-opt": "baselines.inverse.models.methods:CDMOpt",
    "hybrid": "baselines.inverse.models.hybrid:Hybrid",
    "random": "baselines.inverse.models.methods:Random",
    "autoencoder": "baselines.airfoil.models.autoencoder:Reconstruction",
    "aero-ddm": "baselines.airfoil.models.aero_ddm:AeroDDM",
    "cebgan": "baselines.airfoil.models.cebgan:CEBGAN",
    "cebgan-ddm": "baselines.airfoil.models.aero_ddm:CEBGANDDM",
    "copy": "baselines.airfoil.models.simple:Copy",
    "ridge": "baselines.airfoil.models.simple:Ridge",
    "gp": "baselines.airfoil.models.simple:GP",
    "airfoil-best": "baselines.airfoil.models.best:AirfoilBest",
}
ENTRY_POINTS = "baselines.models"


def model_paths() -> dict[str, str]:
    """Return each model's `module:Class`: ours, and then those of other packages' entry points."""
    return registered(MODELS, ENTRY_POINTS)


def require_torch() -> None:
    """Say how to install the optional dependencies, if one is missing. Call it before importing a model."""
    if not all(importlib.util.find_spec(name) for name in ("torch", "safetensors")):
        raise DataError("Models need torch. Install it with: pip install 'blendednet[baselines]'")
