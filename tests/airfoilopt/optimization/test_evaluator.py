import numpy as np
import pytest

from airfoilopt.optimization.evaluator import FlowEvaluator
from airfoilopt.optimization.record import OptimizationRecord
from airfoilopt.optimization.run import make_setup
from airfoilopt.su2.mesh import MeshSize
from airfoilopt.su2.solver import Solver
from tests.support.airfoils import naca_shape

# Alpha, and variables at the front and back of the top and in the middle of the bottom. Steps are small,
# since upwinding puts kinks in the discrete forces.
STEPS = {20: 1e-3, 2: 3e-6, 7: 3e-6, 14: 3e-6}


def test_su2s_adjoint_gradients_match_finite_differences(su2, tmp_path):
    problem = {"mach": 0.6, "reynolds": 5e6, "cl_target": 0.6, "area_ratio_min": 0.9}
    setup = make_setup(naca_shape("2412"), problem, None, MeshSize(64, 32), 10)
    point = np.array(setup.start)
    evaluator = FlowEvaluator(OptimizationRecord(solver="SU2", setup=setup), tmp_path, 5)
    evaluator.solver = Solver(
        evaluator.solver.folder, evaluator.solver.size, 5, CONV_CAUCHY_EPS=1e-11, ITER=3000
    )
    gradients = evaluator.gradients(evaluator.forces(point))
    for index, step in STEPS.items():
        up, down = (evaluator.forces(point + sign * step * np.eye(21)[index]) for sign in (1, -1))
        expected = (up.cl - down.cl) / (2 * step), (up.cd - down.cd) / (2 * step)
        assert (gradients["cl"][index], gradients["cd"][index]) == pytest.approx(expected, rel=0.05)
