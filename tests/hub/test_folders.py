import threading
from pathlib import Path

import pytest

from hub.errors import DataError, UsageError
from hub.folders import Output, choose_folder, claim, is_free, scratch_folder, write_files


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(
    ("files", "free"),
    [([], True), ([".git/config", "empty/.keep"], True), (["notes.txt"], False), (["a/b/notes.txt"], False)],
)
def test_a_folder_is_free_unless_it_holds_a_visible_file(tmp_path, files, free):
    write_files(tmp_path, dict.fromkeys(files, b""))
    assert is_free(tmp_path) == free


def test_a_link_to_an_empty_folder_is_somebodys_work(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("empty")
    assert not is_free(tmp_path)


def test_the_default_folder_is_the_first_new_name_and_a_given_one_must_be_free(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert choose_folder(None, "designs") == Path("designs")
    write_files(Path("designs"), {"designs.csv": b""})
    assert choose_folder(None, "designs") == Path("designs-2")
    with pytest.raises(UsageError, match="already holds files"):
        choose_folder(Path("designs"), "designs")


@pytest.mark.parametrize(("out", "message"), [(".", "not a run"), ("notes.txt", "is a file")])
def test_a_refused_claim_writes_nothing(tmp_path, out, message):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(DataError, match=message), claim(tmp_path / out, "a run", lambda: False):
        pytest.fail("It was claimed")
    assert names_in(tmp_path) == ["notes.txt"]


@pytest.mark.parametrize(("keep_lock", "left"), [(False, ["run.json"]), (True, [".lock", "run.json"])])
def test_a_folder_is_held_by_one_claim_and_keeps_its_lock_only_if_asked(tmp_path, keep_lock, left):
    (tmp_path / "run.json").touch()
    with claim(tmp_path, "a run", lambda: True, keep_lock=keep_lock):
        for _ in range(2):  # The first refusal must not take the lock file with it.
            with pytest.raises(DataError, match="Another process"), claim(tmp_path, "a run", lambda: True):
                pytest.fail("It was claimed twice")
    assert names_in(tmp_path) == left


def test_a_claim_that_waited_looks_at_the_folder_again(tmp_path, monkeypatch):
    is_waiting, outcomes = threading.Event(), []
    monkeypatch.setattr("hub.folders.say", lambda _: is_waiting.set())

    def claim_second():
        try:
            with claim(tmp_path, "a run", lambda: False, wait=True):
                outcomes.append("claimed")
        except DataError as error:
            outcomes.append(str(error))

    second = threading.Thread(target=claim_second)
    with claim(tmp_path, "a site", lambda: False):
        second.start()
        assert is_waiting.wait(30)
        (tmp_path / "index.html").touch()
    second.join()
    assert "not a run" in outcomes[0]


def test_a_scratch_folder_is_cleared_before_and_after(tmp_path):
    write_files(tmp_path / "job", {"left by a kill": b""})
    with scratch_folder(tmp_path / "job") as folder:
        write_files(folder, {"draft": b""})
        assert names_in(folder) == ["draft"]
    assert not folder.exists()


NOTES = Output("notes", ".listed", lambda folder: dict.fromkeys((folder / ".listed").read_text().split()))


def write_notes(out, *names):
    with NOTES.replacing(out) as draft:
        write_files(draft, dict.fromkeys(names, b"ours") | {".listed": " ".join(names).encode()})


def test_an_output_replaces_its_own_files_and_no_others(tmp_path):
    write_notes(tmp_path, "old/a", "b")
    (tmp_path / "c").write_text("mine")
    with pytest.raises(DataError, match="c is a file of your own"):
        write_notes(tmp_path, "c")
    assert names_in(tmp_path) == [".listed", "b", "c", "old"]
    write_notes(tmp_path, "d")
    assert (names_in(tmp_path), (tmp_path / "c").read_text()) == ([".listed", "c", "d"], "mine")


@pytest.mark.parametrize("listed", ["../kept", "link/kept", "{root}/kept"])
def test_an_edited_record_deletes_nothing_outside_its_folder(tmp_path, listed):
    (tmp_path / "kept").touch()
    write_notes(tmp_path / "out")
    (tmp_path / "out/link").symlink_to(tmp_path)
    (tmp_path / "out/.listed").write_text(listed.format(root=tmp_path))
    with pytest.raises(DataError, match="leads out"):
        write_notes(tmp_path / "out")
    assert (tmp_path / "kept").exists()
