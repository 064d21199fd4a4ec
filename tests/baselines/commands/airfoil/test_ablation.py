import pandas as pd

from tests.support.releases import blendednet


def test_every_start_gets_25_first_steps_and_the_whole_process_is_the_reference(
    trained, ruled_airfoils, tmp_path
):
    models = ["--model", trained("aero-ddm"), "--cebgan", trained("cebgan")]
    assert (
        blendednet(
            "airfoil", "ablation", *models, "--data", ruled_airfoils, "--passes=1", "--out", tmp_path
        ).exit_code
        == 0
    )
    table = pd.read_csv(tmp_path / "ablation.csv")
    assert table["start"].value_counts().to_dict() == {"noise": 26, "initial": 25, "cebgan": 25}
    errors = table.set_index(["start", "steps"])["shape/mse"]
    assert errors["initial", 1] < errors["noise", 1] > errors["noise", 1000]
    assert (tmp_path / "ablation.png").is_file()
