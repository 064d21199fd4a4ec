import shutil

import pytest

from baselines.leaderboard import assessment
from hub.errors import DataError
from hub.resolve import open_view
from tests.support.noisy import build_wedges, submit


def reasons(document):
    return {refusal["folder"]: refusal["reason"] for refusal in document["refused"]}


def test_bad_submissions_are_listed_without_local_paths_and_the_rest_are_ranked(
    inbox, small_demo, publish, tmp_path
):
    submit(inbox / "good", small_demo)
    submit(inbox / "nan", small_demo, bias=float("nan"))
    submit(inbox / "elsewhere", small_demo, fingerprint="abc")
    cards = {
        "json": "{",
        "task": '{"name": "x", "task": "y"}',
        "partition": '{"name": "x", "task": "fields", "partition": "y"}',
    }
    for folder, card in cards.items():
        (submit(inbox / folder, small_demo) / "submission.json").write_text(card)
    (submit(inbox / "cut", small_demo) / "predictions.parquet").write_bytes(b"PAR1")
    (inbox / "empty").mkdir()

    document = publish()
    assert [entry["folder"] for entry in document["boards"][0]["entries"]] == ["good"]
    expected = {
        "nan": "nan/predictions.parquet: test/case_0000: cp[0] is NaN",
        "elsewhere": "fingerprint abc",
        "json": "Invalid JSON",
        "task": "task 'y'",
        "partition": "partition y",
        "cut": "damaged",
        "empty": "no submission.json",
    }
    assert reasons(document).keys() == expected.keys()
    assert all(expected[folder] in reason for folder, reason in reasons(document).items())
    for path in (tmp_path / "site").rglob("*.*"):
        assert str(tmp_path.parent).encode() not in path.read_bytes()


def test_an_unforeseen_failure_refuses_only_its_own_entry(inbox, small_demo, publish, monkeypatch):
    monkeypatch.setattr(assessment, "draw_parity", lambda score: {"good": None}[score.name])
    for name in ("good", "odd"):
        submit(inbox / name, small_demo, name)
    document = publish()
    assert len(document["boards"][0]["entries"]) == 1 and "KeyError" in reasons(document)["odd"]


def test_a_submission_that_fits_two_datasets_must_name_one(inbox, publish, tmp_path):
    first, second = (
        build_wedges(tmp_path / str(cp), "a", "case,split\na,test\n", cp=[cp] * 4) for cp in (1, 2)
    )
    submit(inbox / "vague", second)
    submit(inbox / "exact", second, noise=0, fingerprint=open_view(second).division.fingerprint)
    document = publish(first, second)
    assert document["boards"][0]["entries"][0]["metrics"]["score"]["value"] == 0
    assert "fits several datasets" in reasons(document)["vague"]


@pytest.mark.parametrize("lost", ["arrays", "tables", "manifest.json"])
def test_a_damaged_dataset_fails_the_run_and_blames_no_submission(lost, inbox, small_demo, publish, tmp_path):
    submit(inbox / "a", small_demo)
    damaged = shutil.copytree(small_demo, tmp_path / "damaged", ignore=shutil.ignore_patterns(lost))
    with pytest.raises(DataError, match="damaged"):
        publish(damaged)
    assert not (tmp_path / "site").exists()
