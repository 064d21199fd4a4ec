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


def network_class(name: str) -> type["FieldNetwork"]:
    if name not in MODELS:
        raise UsageError(f"Unknown model {name!r}. Choose from: {', '.join(MODELS)}")
    return resolve_name(MODELS[name])
