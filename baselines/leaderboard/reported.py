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

TABLE_9 = Reported(
    task="inverse",
    title="BlendedNet++ inverse design, as reported (v1)",
    source="Sung et al., arXiv:2512.03280v1, Table 9",
    url="https://arxiv.org/abs/2512.03280v1",
    protocol=(
        "These figures are the paper's, on the 2,498 test conditions of BlendedNet++, with times on a GPU.",
        "Its designs are graded by the surrogate that they were optimised on, and not by a judge.",
    ),
    columns=("MAE", "RMSE", "R2", "MPD", "MinDist", "Seconds a case"),
    rows={
        "CDM": (0.319, 0.338, 0.99609, 1.802, 0.621, 0.3),
        "Opt": (0.481, 0.559, 0.99187, 3.867, 1.806, 3),
        "CDM then Opt": (0.016, 0.017, 0.99995, 1.725, 0.569, 0.9),
    },
)

TABLE_6_1 = Reported(
    task="airfoil",
    title="Optimized airfoils, as reported",
    source="Diniz, MS thesis, University of Maryland, 2024, Table 6.1",
    url="https://github.com/IDEALLab/OptimizingDiffusionSciTech2024",
    protocol=(
        "These figures are the thesis's, for five samples of each of the same 47 test cases. They were not "
        "scored here. The link leads to its data.",
        "Which kernel its MMD used is uncertain. The alpha column fits mmd_exponential best.",
    ),
    columns=("Shape MSE", "Alpha MSE", "Area MSE", "Shape MMD", "Alpha MMD"),
    rows={
        "Aero-DDM": (1.55e-5, 0.067, 2.34e-6, 0.063, 0.060),
        "CEBGAN": (2.16e-5, 0.281, 2.88e-6, 0.072, 0.106),
    },
)

REPORTED = (TABLE_8, TABLE_9, TABLE_6_1)
