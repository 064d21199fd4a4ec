"""Figures that papers print. They are shown apart, and never ranked with scored entries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reported:
    task: str
    title: str
    source: str
    url: str
    protocol: tuple[str, ...]
    columns: tuple[str, ...]
    rows: dict[str, tuple[float, ...]]


TABLE_8 = Reported(
    task="fields",
    title="BlendedNet++ fields, as reported (v1)",
    source="Sung et al., arXiv:2512.03280v1, Table 8",
    url="https://arxiv.org/abs/2512.03280v1",
    protocol=(
        "These figures are the paper's, on its 2,498 test cases of RANS data. They were not scored here, and "
        "the released test set may differ from the one in version 1 of the paper.",
        "The rows do not share one protocol. In the authors' code FiLMNet's RelL2 has no square root, like "
        "rel_l2_squared here: its 1.42% for Cp is 11.9% with one.",
        "By our inference, the figures of GraphSAGE and GraphUNet fit only with the root, like rel_l2, and "
        "PointNet, Transolver and GNOT were scored on other points.",
    ),
    columns=(
        "Parameters",
        *(f"{field} {metric}" for field in ("Cp", "Cf x", "Cf z")
          for metric in ("MSE", "MAE", "RelL1 %", "RelL2 %")),
    ),
    rows={
        "GNOT": (11_496_219, 9.66e-2, 17.04e-2, 61.45, 39.79,
                 22.94e-6, 2.155e-3, 57.96, 38.47, 13.91e-6, 12.41e-4, 65.91, 41.68),
        "GraphUNet": (13_978_499, 2.35e-2, 8.96e-2, 29.45, 28.08,
                      16.00e-6, 1.53e-3, 32.68, 47.48, 6.00e-6, 10.51e-4, 53.28, 38.71),
        "GraphSAGE": (407_811, 1.06e-2, 5.65e-2, 18.59, 18.86,
                      11.00e-6, 1.17e-3, 25.03, 39.86, 4.00e-6, 7.66e-4, 38.80, 31.38),
        "PointNet": (919_107, 0.974e-2, 6.541e-2, 23.59, 4.01,
                     7.95e-6, 1.683e-3, 45.28, 13.32, 1.94e-6, 4.94e-4, 26.24, 5.81),
        "Transolver": (2_816_067, 0.901e-2, 6.075e-2, 21.91, 3.71,
                       7.03e-6, 1.437e-3, 38.67, 11.79, 1.48e-6, 3.57e-4, 18.97, 4.44),
        "FiLMNet": (795_651, 0.418e-2, 2.147e-2, 7.11, 1.42,
                    6.50e-6, 0.682e-3, 14.64, 9.15, 1.65e-6, 3.81e-4, 19.38, 4.54),
    },
)  # fmt: skip

REPORTED = (TABLE_8,)
