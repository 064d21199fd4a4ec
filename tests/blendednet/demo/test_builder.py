import pytest
import pyvista

from blendednet import load_dataset
from blendednet.demo.release import DemoRelease
from hub.store.reading import open_folder
from tests.support.releases import blendednet, write_tree


def test_the_demo_says_that_it_is_synthetic_wherever_it_is_shown(small_demo, capsys):
    assert "synthetic" in load_dataset(small_demo)["train"].description
    assert "synthetic" in capsys.readouterr().err
    assert "synthetic" in blendednet("info", small_demo).stdout.splitlines()[0]


def test_its_surfaces_differ_in_size_and_integrate_to_its_table(small_demo):
    rows = load_dataset(small_demo, split="all")
    assert len(rows) == 50
    assert len({len(cp) for cp in rows["cp"]}) > 5
    for name in ("cl", "cd", "cm"):
        assert list(rows[f"{name}_surface"]) == pytest.approx(list(rows[name]), rel=1e-5)


def test_its_memberships_are_pinned(small_demo):
    assert open_folder(small_demo).rows("validation").scalars["case_id"].to_pylist() == ["train/case_0012"]


def test_another_size_cannot_take_the_demos_place_in_the_cache(home):
    result = blendednet("convert", "blendednet-demo", "--train", 5)
    assert (result.exit_code, "--out" in result.stderr, home.exists()) == (2, True, False)


def test_its_files_are_real_vtk_and_stay_synthetic_under_a_real_name(home, tmp_path):
    source = write_tree(tmp_path / "in", dict(DemoRelease(2, 1, 300).contents()))
    assert pyvista.read(source / "test/vtk/case_0000.vtk").n_open_edges == 0

    refused = blendednet("convert", "blendednetpp", "--source", source)
    assert (refused.exit_code, "synthetic" in refused.stderr) == (1, True)
    assert not list(home.rglob("manifest.json"))
    assert (
        "synthetic"
        in blendednet("convert", "blendednetpp", "--source", source, "--out", tmp_path / "out").stdout
    )
