import json

import pytest

from hub.errors import DataError
from tests.support.noisy import build_wedges, submit


def standings(board):
    return [(entry["rank"], entry["folder"], entry["tied_with"]) for entry in board["entries"]]


def test_a_small_but_steady_lead_is_no_tie_although_the_intervals_overlap(inbox, small_demo, publish):
    for folder, noise in {"a": 0.101, "b": 0.1, "c": 0.1}.items():
        submit(inbox / folder, small_demo, noise=noise)
    for _ in ("scored", "cached"):
        (board,) = publish()["boards"]
        assert standings(board) == [(1, "b", ["c"]), (1, "c", ["b"]), (3, "a", [])]
    best, _, worst = (entry["metrics"]["score"] for entry in board["entries"])
    assert worst["low"] < best["high"]


def test_other_partitions_and_fingerprints_are_ranked_apart(inbox, small_demo, publish, tmp_path):
    own = build_wedges(tmp_path, "ab", "case,split\na,train\nb,test\n")
    submit(inbox / "demo", small_demo)
    submit(inbox / "alpha", small_demo, partition="alpha")
    submit(inbox / "own", own)
    boards = publish(small_demo, own, small_demo)["boards"]
    assert [standings(board) for board in boards] == [
        [(1, folder, [])] for folder in ("own", "demo", "alpha")
    ]
    assert len({board["fingerprint"] for board in boards}) == 3


def test_one_test_geometry_cannot_separate_entries(inbox, publish, tmp_path):
    own = build_wedges(tmp_path, "a", "case,split\na,test\n")
    submit(inbox / "good", own, noise=0.1)
    submit(inbox / "poor", own, noise=0.5)
    assert standings(publish(own)["boards"][0]) == [(1, "good", ["poor"]), (2, "poor", ["good"])]


def test_an_undefined_score_has_no_rank(inbox, publish, tmp_path):
    own = build_wedges(tmp_path, "a", "case,split\na,test\n", cp=(0, 0, 0, 0))
    submit(inbox / "entry", own, parameters=5)
    assert standings(publish(own)["boards"][0]) == [(None, "entry", [])]


def test_seeds_make_one_entry_so_a_lucky_one_wins_nothing(inbox, small_demo, publish):
    for seed, noise in enumerate((0.05, 0.3, 0.25)):
        submit(inbox / f"lucky-{seed}", small_demo, "lucky", noise=noise, seed=0, card={"seed": seed})
    submit(inbox / "steady", small_demo, "steady", noise=0.1)
    (board,) = publish()["boards"]
    assert standings(board) == [(1, "steady", ["lucky-0"]), (2, "lucky-0", ["steady"])]
    lucky = board["entries"][1]
    values = [run["value"] for run in lucky["runs"]]
    assert [run["seed"] for run in lucky["runs"]] == [0, 1, 2]
    assert lucky["metrics"]["score"]["low"] < min(values) < max(values) < lucky["metrics"]["score"]["high"]


def test_older_runs_are_grouped_by_their_settings_and_validation_is_no_refusal(inbox, small_demo, publish):
    for folder, (seed, width) in {"a": (0, 8), "b": (1, 8), "copy-of-b": (1, 8), "wide": (2, 16)}.items():
        submit(inbox / folder / "submission", small_demo, seed=seed)
        submit(inbox / folder / "validation/submission", small_demo, split="validation")
        settings = {"model": "net", "seed": seed, "part.seed": seed, "width": width, "workers": seed}
        (inbox / folder / "run.json").write_text(json.dumps(settings))
    document = publish()
    groups = [[run["folder"] for run in entry["runs"]] for entry in document["boards"][0]["entries"]]
    assert sorted(groups) == [["a", "b"], ["copy-of-b"], ["wide"]] and not document["refused"]


def test_one_faulty_seed_leaves_the_whole_entry_unranked(inbox, small_demo, publish):
    submit(inbox / "a", small_demo, recipe="same")
    submit(inbox / "b", small_demo, recipe="same", trained_on="other data")
    (entry,) = publish()["boards"][0]["entries"]
    assert entry["rank"] is None and entry["not_ranked"].startswith("in b, it was trained on another")


def test_a_site_replaces_only_its_own_files(inbox, small_demo, publish, tmp_path):
    submit(inbox / "old", small_demo)
    old_page = tmp_path / "site" / publish()["boards"][0]["entries"][0]["page"]
    (tmp_path / "site/CNAME").write_text("mine")
    (inbox / "old").rename(inbox / "new")
    new_page = tmp_path / "site" / publish()["boards"][0]["entries"][0]["page"]
    assert new_page.exists() and not old_page.exists() and (tmp_path / "site/CNAME").read_text() == "mine"

    (tmp_path / "other").mkdir()
    (tmp_path / "other/index.html").write_text("mine")
    with pytest.raises(DataError, match="not a leaderboard"):
        publish(out=tmp_path / "other")


@pytest.mark.parametrize("listed", ["../kept.txt", "link/kept.txt"])
def test_an_edited_list_of_the_sites_files_deletes_nothing_outside_it(listed, publish, tmp_path):
    (tmp_path / "kept.txt").touch()
    publish()
    (tmp_path / "site/link").symlink_to(tmp_path)
    (tmp_path / "site/.leaderboard-files.json").write_text(f'["{listed}"]')
    with pytest.raises(DataError):
        publish()
    assert (tmp_path / "kept.txt").exists()
