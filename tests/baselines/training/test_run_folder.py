import json

import pytest

from baselines.training.run_folder import RunRecord
from hub.errors import DataError

RUN = {"model": "filmnet", "fingerprint": "abc", "seed": 0, "workers": 0}


def claim_run(folder, description):
    return RunRecord(description).claim(folder)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(folder, description, message):
    before = contents(folder)
    with pytest.raises(DataError, match=message), claim_run(folder, description):
        pass
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("name", "text"), [("notes.txt", ""), ("run.json", '{"tool": 1}'), ("run.json", "[")]
)
def test_a_folder_of_other_files_is_refused_untouched(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert_refused(tmp_path, RUN, "not a run")


def test_another_runs_work_is_refused_but_its_own_may_resume_on_another_machine(tmp_path):
    with claim_run(tmp_path, RUN):
        (tmp_path / "checkpoint.pt").write_text("work")
    assert_refused(tmp_path, RUN | {"seed": 1}, "its seed is 0, not 1")
    with claim_run(tmp_path, RUN | {"workers": 4}):
        assert (tmp_path / "checkpoint.pt").read_text() == "work"


def test_a_start_that_saved_nothing_leaves_the_folder_free(tmp_path):
    with pytest.raises(MemoryError), claim_run(tmp_path, RUN):
        (tmp_path / "submission").mkdir()
        raise MemoryError
    with claim_run(tmp_path, RUN | {"seed": 1}):
        assert json.loads((tmp_path / "run.json").read_text())["seed"] == 1


def test_a_running_run_keeps_its_folder(tmp_path):
    with claim_run(tmp_path, RUN):
        assert_refused(tmp_path, RUN | {"seed": 1}, "Another process")
