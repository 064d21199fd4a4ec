"""The class of the stored run `Constants`."""

from torch import nn

from baselines import FieldNetwork
from baselines.models.layers import mlp, point_features

GAIN = -0.5
WIDTHS = (4, 3)
SHIFTS = {"all": 1}
ACT = nn.LeakyReLU(0.1)


class Constants(FieldNetwork):
    presets = {"default": {"points": 16, "epochs": 2}}  # noqa: RUF012

    def __init__(self, spec, sizes):
        super().__init__(spec, sizes)
        self.layers = mlp(6 + len(spec.conditions), *WIDTHS, len(spec.channels))

    def forward(self, points, normals, conditions):
        return GAIN * ACT(self.layers(point_features(points, normals, conditions))) + SHIFTS["all"]
