import gzip
import hashlib
import random

import pytest

from hub.errors import BadCase, DataError
from hub.source import open_source
from tests.support.releases import parts_of, tar_bytes, write_tree, zip_bytes

FILES = {f"top/{name}.bin": random.Random(name).randbytes(3000) for name in "abcdefgh"}
WHOLE = tar_bytes(FILES)
PARTS = parts_of(WHOLE)


def read(path, **options):
    return {member.name: member.read() for member in open_source(path, **options).members(lambda _: True)}


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        (FILES, ""),
        (PARTS, ""),
        (PARTS, "data.tar.gz.part-02"),
        (PARTS | {"data.tar.gz": WHOLE}, ""),
        ({f"data.tgz.{number + 1:03d}": part for number, part in enumerate(PARTS.values())}, ""),
        ({f"data.tar.gz.part{number}": part for number, part in enumerate(parts_of(WHOLE, 12).values())}, ""),
        ({f"data.tar.gz.part_a{c}": part for c, part in zip("abcd", PARTS.values(), strict=True)}, ""),
        (
            {f"data.tar.gz.a{c}": part for c, part in zip("abcd", PARTS.values(), strict=True)},
            "data.tar.gz.ab",
        ),
        ({"DATA.TAR.GZ": WHOLE}, "DATA.TAR.GZ"),
        ({"data.tar": tar_bytes(FILES, "w")}, "data.tar"),
        ({"inflated by a browser.tar.gz": tar_bytes(FILES, "w")}, ""),
        ({"data.zip": zip_bytes(FILES)}, ""),
        ({"mac.zip": zip_bytes(FILES | {"__MACOSX/top/._a.bin": b"x", "top/.DS_Store": b"x"})}, "mac.zip"),
        ({"windows.zip": zip_bytes({name.replace("/", "\\"): file for name, file in FILES.items()})}, ""),
    ],
)
def test_every_container_gives_the_same_files(tmp_path, stored, given):
    assert read(write_tree(tmp_path, stored) / given) == FILES


def test_an_archive_is_passed_over_once_it_is_unpacked(tmp_path):
    assert read(write_tree(tmp_path, FILES | PARTS), unpacked=(".bin",)) == FILES


def test_loose_files_beside_an_archive_are_read_too(tmp_path):
    write_tree(tmp_path, PARTS | {"cases.csv": b"table", "solver.log": b"log"})
    assert set(read(tmp_path, suffixes=(".csv",))) == {
        "cases.csv",
        *(f"data.tar.gz/{name}" for name in FILES),
    }


def test_member_names_are_labels_and_nothing_is_extracted(tmp_path):
    write_tree(
        tmp_path, {"in/data.tgz": tar_bytes({"../../up.bin": b"1", "/root.bin": b"2", "a\udcff.bin": b"3"})}
    )
    assert read(tmp_path / "in") == {
        "up.bin": b"1",
        "root.bin": b"2",
        "a\\udcff.bin": b"3",
    }
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "data.tgz"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    write_tree(tmp_path, {"elsewhere/a.bin": b"a", "source/b.bin": b"b"})
    (tmp_path / "source/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "source/again").symlink_to(tmp_path / "source")
    assert read(tmp_path / "source") == {"b.bin": b"b", "linked/a.bin": b"a"}


@pytest.mark.parametrize("stored", [PARTS, FILES, {"data.zip": zip_bytes(FILES)}])
def test_checksums_cover_files_whose_members_were_skipped(tmp_path, stored):
    source = open_source(write_tree(tmp_path, stored))
    assert len(list(source.members(lambda _: True))) == len(FILES)
    found = {file.name: file.sha256 for file in source.files(lambda name: True)}
    assert found == {name: hashlib.sha256(content).hexdigest() for name, content in stored.items()}


def test_the_key_changes_with_a_file(tmp_path):
    key = open_source(write_tree(tmp_path, FILES)).key
    assert open_source(tmp_path).key == key
    (tmp_path / "top/a.bin").write_bytes(b"new")
    assert open_source(tmp_path).key != key


@pytest.mark.parametrize("name", PARTS)
def test_a_missing_part_is_named(tmp_path, name):
    write_tree(tmp_path, {other: content for other, content in PARTS.items() if other != name})
    with pytest.raises(DataError, match=name):
        read(tmp_path)


@pytest.mark.parametrize("name", PARTS)
@pytest.mark.parametrize("damage", ["cut", "flipped", "a web page"])
def test_a_corrupt_part_is_named(tmp_path, name, damage):
    part = PARTS[name]
    damaged = {
        "cut": part[:-700],
        "flipped": part[:999] + bytes([part[999] ^ 4]) + part[1000:],
        "a web page": b"<html>",
    }
    with pytest.raises(DataError, match=name):
        read(write_tree(tmp_path, PARTS | {name: damaged[damage]}))


@pytest.mark.parametrize("compress", [gzip.compress, bytes])
def test_a_garbled_header_is_not_taken_for_the_end(tmp_path, compress):
    plain = bytearray(tar_bytes(FILES, "w"))
    plain[plain.index(b"top/c.bin")] ^= 1
    with pytest.raises(DataError, match=r"data\.tar is corrupt"):
        read(write_tree(tmp_path, {"data.tar": compress(plain)}))


@pytest.mark.parametrize(
    ("name", "whole"),
    [("a.tgz", WHOLE), ("a.tar", tar_bytes(FILES, "w")[:28672]), ("a.zip", zip_bytes(FILES))],
)
def test_an_archive_cut_anywhere_is_refused(tmp_path, name, whole):
    for size in [*range(0, len(whole), 512), len(whole) - 1]:
        with pytest.raises(DataError, match=name):
            read(write_tree(tmp_path, {name: whole[:size]}))


def test_a_zip_member_with_a_wrong_crc_is_a_bad_case(tmp_path):
    whole = bytearray(zip_bytes(FILES))
    whole[500] ^= 1
    with pytest.raises(BadCase, match=r"a\.zip is incomplete or corrupt"):
        read(write_tree(tmp_path, {"a.zip": whole}))
