from pathlib import Path

import numpy as np

from baselines import AirfoilModel, open_view
from baselines.airfoil.model import AirfoilSpec
from baselines.models.saving import digest
from tests.support.airfoils import naca_shape

STORED = Path(__file__).parents[2] / "stored/staged-1"


def is_sparse(spec, mach, lift):
    warnings = spec.unfamiliar(naca_shape("2412"), {"mach": mach, "cl_target": lift})
    return any(warning.startswith("Few training cases") for warning in warnings)


def test_a_pair_in_an_empty_corner_is_unfamiliar_though_each_value_is_in_range(ruled_airfoils):
    spec = AirfoilSpec.from_view(open_view(ruled_airfoils))
    grid = [(mach, lift) for mach in np.linspace(0.4, 0.8, 15) for lift in np.linspace(0.5, 1.2, 15)]
    spec.operating_points = [(mach, lift) for mach, lift in grid if mach < 0.6 or lift < 0.85]
    assert is_sparse(spec, 0.75, 1.1)
    assert not any(is_sparse(spec, *pair) for pair in [(0.75, 0.6), (0.45, 1.1), (0.5, 0.7)])


def test_the_release_has_few_fast_cases_of_high_lift_and_its_own_cases_are_familiar(real_airfoils):
    view = open_view(real_airfoils)
    spec = AirfoilSpec.from_view(view)
    assert is_sparse(spec, 0.85, 1.15) and not is_sparse(spec, 0.6, 0.8)
    held_out = view.rows("validation").scalars.to_pylist()
    assert sum(is_sparse(spec, row["mach"], row["cl_target"]) for row in held_out) <= 0.02 * len(held_out)


def test_an_older_model_gives_no_such_warning_and_its_parts_keep_their_identity():
    model = AirfoilModel.from_pretrained(STORED / "runs/ridge")
    assert not is_sparse(model.spec, 0.6, 0.8)
    newer = model.spec.model_copy(update={"operating_points": [(0.6, 0.8)]})
    assert digest(newer, model.network) == model.digest()
