"""A subset, as the first release that had them stored and exported it. Never remake the folder."""

from pathlib import Path

import pytest

from blendednet import load_dataset
from hub.resolve import open_view
from tests.support.releases import blendednet

FOLDER = Path(__file__).with_name("subset-2")
WHOLE_FINGERPRINT = "c32f87441c00762493ac3a4f9a2aab7d"  # of a whole build of the same demo


@pytest.mark.parametrize("form", ["store", "export"])
def test_a_stored_subset_opens_as_one(form):
    assert blendednet("verify", FOLDER / form).exit_code == 0
    view = open_view(FOLDER / form)
    assert (view.held.splits, view.fingerprint) == (["test"], WHOLE_FINGERPRINT)
    (rows,) = load_dataset(FOLDER / form).values()
    assert [len(row["cp"]) == len(row["points"]) for row in rows] == [True, True]
