import pytest

from baselines.inputs import is_result
from blendednet.tables.columns import snake_case

RESULTS = """CL cd_surface CMy CLtot CDtot CMytot Cm25 CDvisc CDtrefftz CDind CDff CDo Cmc4 Cpmin XCP LoD
L/D E CN downforce yplus_max iterations Fz drag_counts rms_residual"""
INPUTS = """flap_deg cs_deflection ca_flap clearance climb_deg c2 chord camber momentum_ratio
forced_transition mach b1"""


@pytest.mark.parametrize("heading", RESULTS.split())
def test_results_as_solvers_name_them_are_known(heading):
    assert is_result(snake_case(heading))


@pytest.mark.parametrize("heading", INPUTS.split())
def test_inputs_with_like_names_are_not_taken_for_results(heading):
    assert not is_result(snake_case(heading))
