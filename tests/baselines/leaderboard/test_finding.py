import pytest

from baselines.leaderboard.finding import find_folders
from tests.support.noisy import submit


def found(root, *files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [folder.relative_to(root).as_posix() for folder in find_folders(root, skipped=root / "docs/site")]


def test_submissions_and_runs_are_found_at_any_depth_and_other_folders_are_not_lost(inbox):
    files = [
        "team/one/submission.json",
        "run/run.json",
        "run/submission/submission.json",
        "run/model/config.json",
    ]
    files += [
        "half/predictions.parquet",
        "typo/submision.json",
        ".git/x",
        "README.md",
        "docs/site/index.html",
    ]
    assert found(inbox, *files) == ["half", "run", "team/one", "typo"]


def test_a_run_by_itself_is_one_entry(inbox):
    assert found(inbox, "run.json", "submission/submission.json", "model/config.json") == ["."]


def test_a_stray_card_hides_no_other_entry(inbox):
    assert found(inbox, "submission.json", "a/submission.json") == [".", "a"]


@pytest.mark.parametrize(
    "link", ["", "submission", "submission/submission.json", "submission/predictions.parquet"]
)
def test_a_link_is_refused_and_nothing_behind_it_is_published(link, inbox, small_demo, publish, tmp_path):
    submit(tmp_path / "private/submission", small_demo, "unpublished")
    place = inbox / "entry" / link
    place.parent.mkdir(parents=True, exist_ok=True)
    place.symlink_to(tmp_path / "private" / link)
    document = publish()
    (refusal,) = document["refused"]
    assert not document["boards"] and "symbolic link" in refusal["reason"]
    assert "unpublished" not in str(document) and "private" not in str(document)
