"""GraphSAGE: residual layers that average over each point's nearest neighbours."""

from typing import Any, ClassVar

from pydantic import PositiveInt
from torch import Tensor, nn

from baselines.fields.models.graph_network import Graph, GraphNetwork, GraphSizes, SageLayer
from baselines.fields.spec import FieldSpec
from baselines.models.layers import mlp
from baselines.training.settings import PAPER_PROTOCOL, TUNED_RECIPE


class GraphSAGESizes(GraphSizes):
    """The defaults are those of the `paper` preset."""

    layers: PositiveInt = 3


class GraphSAGE(GraphNetwork):
    """A point hears those within one hop a layer, on one graph of its cloud."""

    Sizes = GraphSAGESizes
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "default": TUNED_RECIPE
        | {
            "dropout": 0,
            "planform": True,
            "width": 96,
            "layers": 4,
            "neighbours": 3,
            "points": 48,
            "batch_size": 32,
        },
        "paper": PAPER_PROTOCOL
        | {
            "points": 1024,
            "optimiser": "adam",
            "learning_rate": 5e-4,
            "weight_decay": 0,
            "schedule": "constant",
            "batch_size": 32,
        },
    }

    def __init__(self, spec: FieldSpec, sizes: GraphSAGESizes) -> None:
        super().__init__(spec, sizes)
        width = sizes.width
        self.layers = nn.ModuleList(SageLayer(width, width, sizes.dropout) for _ in range(sizes.layers))
        self.head = mlp(width, width, len(spec.channels))

    def forward(self, points: Tensor, normals: Tensor, conditions: Tensor) -> Tensor:
        graph = Graph(self.positions(points), self.sizes.neighbours)
        hidden = self.encode(points, normals, conditions)
        for layer in self.layers:
            hidden = hidden + layer(hidden, graph)
        return self.head(hidden)
