import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from tests.support.releases import blendednet
from tests.support.tables import build_table

STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_stubby_wings_lie_apart_from_the_demos(small_demo, tmp_path):
    stubby = build_table(tmp_path, train=10, test=2, change=lambda split, number, row: row | {"B3": 50})
    result = blendednet("shapes", small_demo, stubby, "--limit=8", "--steps=10")
    assert result.exit_code == 0, result.stderr
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    # Of a shape's 15 possible neighbours, 7 are of its own dataset.
    assert "blendednet-demo (synthetic data, not CFD) 8 of 50 100.0% 46.7%" in lines
    assert "lofts of blendednetpp (synthetic data, not CFD) 8 of 12 100.0% 46.7%" in lines

    table = pd.read_csv("shapes/shapes.csv")
    assert (len(table), table["held_out"].sum()) == (16, 2)
    places = table.groupby("dataset")[["x", "y"]]
    assert (places.mean().diff().abs().max() > 3 * places.std().max()).any()
    colours = {colour for _, colour in Image.open("shapes/shapes.png").convert("RGB").getcolors(10**6)}
    assert {(0x2B, 0x6C, 0xB0), (0xE0, 0x7B, 0x1A)} <= colours


def test_a_seed_repeats_and_a_shared_shape_is_held_out_of_every_dataset(small_demo):
    shutil.copytree(small_demo, "copy")
    for _ in range(2):
        result = blendednet("shapes", small_demo, "copy", "--lofts", small_demo, "--limit=3", "--steps=2")
        assert result.exit_code == 0, result.stderr
    assert Path("shapes/shapes.csv").read_text() == Path("shapes-2/shapes.csv").read_text()
    table = pd.read_csv("shapes/shapes.csv")
    demo = "blendednet-demo (synthetic data, not CFD)"
    assert set(table["dataset"]) == {f"{demo} from {small_demo}", f"{demo} from copy", f"lofts of {demo}"}
    assert sorted(table.groupby("geometry_id")["held_out"].sum()) == [0, 0, 3]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["a", "a"], 2, "different datasets"),
        (list("abcdefg"), 2, "from 2 to 6"),
        (["a", "b", "--out=mine"], 2, "already holds files"),
        ([STORED / "staged-1/airfoils", STORED / "staged-1/table"], 1, "cannot be lofted"),
    ],
)
def test_a_refused_call_writes_nothing(arguments, status, words):
    Path("mine").mkdir()
    Path("mine/shapes.png").write_text("kept")
    result = blendednet("shapes", *arguments)
    assert (result.exit_code, words in result.stderr) == (status, True), result.stderr
    assert Path("mine/shapes.png").read_text() == "kept" and not Path("shapes").exists()


def test_without_scikit_learn_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    result = blendednet("shapes", "a", "b")
    assert result.exit_code == 1 and "pip install 'blendednet[baselines]'" in result.stderr
