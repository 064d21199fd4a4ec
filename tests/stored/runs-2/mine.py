"""The class of the stored run `Mine`."""

from baselines import FieldNetwork
from baselines.models.layers import mlp, point_features


class Mine(FieldNetwork):
    presets = {"default": {"points": 16, "epochs": 2}}  # noqa: RUF012

    def __init__(self, spec, sizes):
        super().__init__(spec, sizes)
        self.layers = mlp(6 + len(spec.conditions), 4, len(spec.channels))

    def forward(self, points, normals, conditions):
        return self.layers(point_features(points, normals, conditions))
