import pandas as pd
import pytest

from baselines import open_view
from tests.support.releases import blendednet
from tests.support.solvers import COARSE


def test_with_su2_both_starts_end_on_the_lift_with_less_drag(su2, ruled_airfoils, tmp_path, home):
    case = min(open_view(ruled_airfoils).rows("test").scalars.to_pylist(), key=lambda row: row["mach"])
    call = [
        "--data",
        ruled_airfoils,
        "--case",
        case["case_id"],
        "--optimum",
        f"--mesh={COARSE}",
        "--evaluations=5",
    ]
    assert blendednet("airfoil", "warmstart", *call, "--out", tmp_path / "out").exit_code == 0
    table = pd.read_csv(tmp_path / "out/starts.csv").set_index("start")
    assert table["cl"].tolist() == pytest.approx([case["cl_target"]] * 2, abs=0.005)
    assert (table["cd"] < table["cd_initial"]).all()
    assert (tmp_path / "out/starts.png").is_file()


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (["--optimum"], "no case"),
        ([], "Give a --start"),
        (["--start=../up=x"], "NAME"),
        (["--start=Cold=x"], "taken"),
    ],
)
def test_a_wrong_call_names_its_cause(ruled_airfoils, tmp_path, wrong, cause):
    result = blendednet(
        "airfoil", "warmstart", "--data", ruled_airfoils, "--case=none", *wrong, "--out", tmp_path
    )
    assert (result.exit_code, cause in result.output) == (2, True)
