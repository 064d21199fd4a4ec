import pytest

from hub.errors import DataError
from hub.fetch.names import BOOKKEEPING
from tests.support.hosts import DataverseHost


@pytest.mark.parametrize(
    "name",
    [
        "../out",
        "a/../../out",
        "{}/out",
        "..\\out",
        "C:out",
        ".. /out",
        "",
        "a\0",
        f"{BOOKKEEPING.upper()}/lock",
    ],
)
def test_a_name_that_could_escape_or_hit_the_bookkeeping_is_refused(host, fetch, tmp_path, name):
    entry = host.versions["1.0"][0]
    entry["label"] = entry["dataFile"]["filename"] = name.format(tmp_path)
    with pytest.raises(DataError, match="not safe as a path"):
        fetch(host)
    assert {path.name for path in tmp_path.rglob("*")} <= {"download", BOOKKEEPING, "lock"}


@pytest.mark.parametrize("names", [("a.zip", "A.ZIP"), ("a", "a/b"), ("\xe9", "e\u0301")])
def test_names_that_collide_on_some_file_system_are_refused(serve, fetch, visible, names):
    with pytest.raises(DataError, match=r"saved as one file|as a file and as a folder"):
        fetch(serve(DataverseHost(dict.fromkeys(names, b"x"))))
    assert visible() == {}


def test_an_unsafe_name_that_is_not_wanted_does_no_harm(serve, fetch, visible):
    fetch(serve(DataverseHost({"../out": b"x", "a.zip": b"y"})), "*.zip")
    assert visible() == {"a.zip": b"y"}


def test_unusual_but_harmless_names_are_kept(serve, fetch, folder):
    names = [".gitattributes", "receipt.json", "a b/Fl\xfcgel++ 100%.txt"]
    fetch(serve(DataverseHost({name: name.encode() for name in names})))
    assert [(folder / name).read_bytes().decode() for name in names] == names
