"""The registry of models. A new one is a file here and a line below."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from hub.errors import UsageError

if TYPE_CHECKING:
    from baselines.fields.network import FieldNetwork

MODELS = {
    "filmnet": "baselines.models.filmnet:FiLMNet",
    "pointnet": "baselines.models.pointnet:PointNet",
    "transolver": "baselines.models.transolver:Transolver",
    "gnot": "baselines.models.gnot:GNOT",
    "graphsage": "baselines.models.graphsage:GraphSAGE",
    "graphunet": "baselines.models.graphunet:GraphUNet",
    "wingnet": "baselines.models.wingnet:WingNet",
    "mean": "baselines.models.mean:Mean",
    "nearest": "baselines.models.nearest:Nearest",
}

# Models of tables and airfoils, whose parts are trained one after another.
STAGED_MODELS = {
    "coefficients": "baselines.inverse.model:Coefficients",
    "cdm": "baselines.inverse.methods:CDM",
    "opt": "baselines.inverse.methods:Opt",
    "cdm-opt": "baselines.inverse.methods:CDMOpt",
    "hybrid": "baselines.inverse.hybrid:Hybrid",
    "random": "baselines.inverse.methods:Random",
    "autoencoder": "baselines.airfoil.autoencoder:Reconstruction",
    "aero-ddm": "baselines.airfoil.aero_ddm:AeroDDM",
    "cebgan": "baselines.airfoil.cebgan:CEBGAN",
    "cebgan-ddm": "baselines.airfoil.aero_ddm:CEBGANDDM",
    "copy": "baselines.airfoil.simple:Copy",
    "ridge": "baselines.airfoil.simple:Ridge",
    "gp": "baselines.airfoil.simple:GP",
    "airfoil-best": "baselines.airfoil.best:AirfoilBest",
}


def network_class(name: str) -> type["FieldNetwork"]:
    if name not in MODELS:
        raise UsageError(f"Unknown model {name!r}. Choose from: {', '.join(MODELS)}")
    return resolve_name(MODELS[name])
