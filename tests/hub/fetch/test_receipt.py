import pytest

from hub.fetch import read_receipt
from hub.fetch.names import receipt_path


def test_only_a_download_folder_has_a_receipt(tmp_path):
    (tmp_path / "a.zip").write_bytes(b"x")
    assert [read_receipt(path) for path in (tmp_path, tmp_path / "a.zip", tmp_path / "absent")] == [None] * 3


def test_the_receipt_reads_back_and_moves_with_its_folder(host, fetch, folder):
    receipt = fetch(host)
    assert read_receipt(folder.rename(folder.with_name("moved"))) == receipt


def test_a_receipt_is_not_complete_once_a_file_is_gone(host, fetch, folder):
    fetch(host)
    (folder / "a.bin").unlink()
    assert not read_receipt(folder).complete


@pytest.mark.parametrize("text", [b"", b"\xff", b"[]", b'{"origin": 1}'])
def test_a_damaged_receipt_is_rebuilt_without_fetching_again(host, fetch, folder, text):
    receipt = fetch(host)
    receipt_path(folder).write_bytes(text)
    assert read_receipt(folder) is None
    assert fetch(host) == receipt
    assert host.ranges("a.bin") == [None]
