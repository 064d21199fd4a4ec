import numpy as np

from baselines.leaderboard.ranking import are_tied
from tests.support.noisy import build_wedges, submit


def standings(board):
    return [(entry["rank"], entry["folder"], entry["tied_with"]) for entry in board["entries"]]


def test_a_tie_depends_on_the_differences_and_not_on_the_spread():
    spread = np.linspace(0, 100, 1000)
    assert not are_tied(spread, spread + 0.001)
    assert are_tied(spread, spread + np.linspace(-0.05, 1, 1000))
    assert not are_tied(spread, spread + np.linspace(-0.01, 1, 1000))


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
