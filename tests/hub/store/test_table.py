import hashlib

import pyarrow as pa

from hub.store.table import fingerprint, shared_geometry

COLUMNS = {
    "case_id": ["a", "b", "c"],
    "geometry_id": ["g", "h", "g"],
    "x": [0.5, None, 2.0],
    "split": ["train", "test", None],
}


def fingerprint_of(attributes=None, **changes):
    return fingerprint(pa.table(COLUMNS | changes), ["x", "case_id"], "default", attributes or {})


def test_the_fingerprint_is_the_hash_that_the_format_page_specifies():
    text = '{}["case_id", ["a", "b"]]["split", ["train", "test"]]["x", [0.5, null]]'
    assert fingerprint_of() == hashlib.sha256(text.encode()).hexdigest()[:32]


def test_it_follows_values_membership_arrays_and_attributes():
    variants = [
        fingerprint_of(),
        fingerprint_of(x=[0.5000000000000001, None, 2.0]),
        fingerprint_of(split=["test", "train", None]),
        fingerprint_of(arrays_digest=["1", "2", "3"]),
        fingerprint_of({"area": 2}),
    ]
    assert len(set(variants)) == len(variants)


def test_it_ignores_derived_columns_and_rows_outside_the_partition():
    assert fingerprint_of(derived=[1, 2, 3], x=[0.5, None, 7.0]) == fingerprint_of()


def test_a_geometry_in_two_splits_is_named_by_its_cases():
    assert shared_geometry(pa.table(COLUMNS), "default") is None
    leaking = pa.table(COLUMNS | {"split": ["train", "test", "validation"]})
    assert "a (train) and c (validation)" in shared_geometry(leaking, "default")
