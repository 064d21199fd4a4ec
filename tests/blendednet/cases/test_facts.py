from pathlib import Path

import pytest

from blendednet.cases.facts import AircraftFacts
from blendednet.rans.folder import CASES_FILE, PLAN_FILE, CampaignPlan
from hub.errors import DatasetError
from hub.store.manifest import read_manifest
from tests.support.releases import blendednet, box, release_files, vtk_bytes, write_tree

STORED = Path(__file__).parents[2] / "stored"


def facts_of(folder):
    return AircraftFacts.of(read_manifest(folder))


def test_a_dataset_states_its_facts_whatever_it_is_called(small_demo):
    renamed = read_manifest(small_demo).model_copy(update={"name": "blendednet-rans"})
    assert AircraftFacts.of(renamed) == AircraftFacts(aircraft="demo")


def test_unknown_facts_are_ignored_and_malformed_ones_refused():
    manifest = read_manifest(STORED / "subset-3/store")
    manifest.facts = {"lofted": True, "colour": "red"}
    assert AircraftFacts.of(manifest) == AircraftFacts(lofted=True)
    manifest.facts = {"mach_floor": "low"}
    with pytest.raises(DatasetError, match="mach_floor"):
        AircraftFacts.of(manifest)


@pytest.mark.parametrize("store", ["format-1/store", "subset-2/store"])
def test_an_older_store_gets_the_facts_of_its_name(store):
    assert read_manifest(STORED / store).facts is None
    assert facts_of(STORED / store) == AircraftFacts(aircraft="demo")


def test_a_release_warns_of_false_drag_below_mach_0_3(tmp_path):
    tables = {name: content for name, content in release_files(tmp_path).items() if name.endswith(".csv")}
    source = write_tree(tmp_path / "in", tables)
    blendednet("convert", "blendednetpp", "--source", source, "--out", tmp_path / "out")
    facts = facts_of(tmp_path / "out")
    assert [len(facts.drag_warnings("it", mach)) for mach in (0.29, 0.3, None)] == [1, 0, 0]
    assert AircraftFacts().drag_warnings("it", 0.05) == []


def test_a_users_own_surfaces_are_no_lofts(tmp_path):
    source = write_tree(tmp_path / "in", {"a.vtk": vtk_bytes(box(), tmp_path)})
    blendednet("convert", "surfaces", "--source", source, "--out", tmp_path / "own", "--workers", 1)
    assert facts_of(tmp_path / "own") == AircraftFacts()


@pytest.mark.parametrize(
    ("method", "case", "facts"),
    [
        (1, {"b1": 0.1, "mach": 0.2}, AircraftFacts(lofted=True, mach_floor=0.3)),
        (2, {"b1": 0.1, "mach": 0.2}, AircraftFacts(lofted=True, mach_floor=0.2)),
        (2, {"b1": 0.1, "twist_deg": -2}, AircraftFacts(lofted=False, mach_floor=0.2)),
    ],
)
def test_a_campaigns_facts_follow_from_its_plan(tmp_path, method, case, facts):
    plan = CampaignPlan(
        format="blendednet campaign 1", mesh="coarse", method_version=method, cases={"a": case}
    )
    files = {PLAN_FILE: plan.model_dump_json().encode(), CASES_FILE: b"case,mach\ninlet,0.2\n"}
    source = write_tree(tmp_path / "in", files | {"inlet.vtk": vtk_bytes(box(), tmp_path)})
    blendednet("convert", "surfaces", "--source", source, "--out", tmp_path / "solved", "--workers", 1)
    assert facts_of(tmp_path / "solved") == facts
