import configparser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blendednet.planform import BOUNDS, extent, geometry_id, is_valid, stations
from hub.errors import UsageError
from tests.support.planforms import PLANFORM


def test_geometry_ids_never_change():
    # From sha256sum; the second is that of "b1=1.175e-01,s2=5.891e+01".
    assert geometry_id(PLANFORM) == "173fc6d4558f49eb"
    assert geometry_id({"s2": 58.91, "b1": 0.11745}) == "ce58df10b5975d5b"


@given(st.integers(1000, 9998))
def test_a_tie_rounds_up_however_it_arrived(digits):
    millimetres = float(f"{digits}5e-2")
    fraction = float(f"{digits}5e-5")
    arrivals = [fraction, millimetres / 1000, millimetres * 0.001, np.nextafter(fraction, 0)]
    arrivals += [np.float32(fraction), np.float32(millimetres) / np.float32(1000)]
    assert {geometry_id({"b1": value}) for value in arrivals} == {geometry_id({"b1": (digits + 1) / 1e4})}


def test_the_fourth_digit_and_the_name_count_but_later_digits_do_not():
    known = geometry_id({"b1": 0.1174})
    assert geometry_id({"b1": 0.117449}) == known
    assert known not in (geometry_id({"b1": 0.1175}), geometry_id({"b2": 0.1174}))


def test_a_sign_on_zero_or_a_carry_does_not_change_the_id():
    assert geometry_id({"s3": -0.0}) == geometry_id({"s3": 0})
    assert geometry_id({"b1": 0.099999}) == geometry_id({"b1": 0.1})


@pytest.mark.parametrize("extra", [{"s2": None}, {"s2": float("nan")}, {"mach": 0.3, "case_id": "a"}])
def test_missing_values_and_other_columns_do_not_change_the_id(extra):
    assert geometry_id(PLANFORM | extra) == geometry_id(PLANFORM)


def test_a_mapping_without_parameters_has_no_id():
    with pytest.raises(UsageError, match="has none"):
        geometry_id({"B1": 150})


def test_every_real_blendednet_geometry_has_its_own_id(reference_data):
    ids = []
    for split in ("train", "test"):
        table = configparser.ConfigParser()
        table.read(reference_data / "blendednet" / split / "geom_params.ini")
        for name in table.sections():
            ids.append(
                geometry_id({k: float(v) / (1 if k[0] == "s" else 1000) for k, v in table[name].items()})
            )
    assert len(set(ids)) == len(ids) > 1000


def test_x3_places_the_middle_of_the_third_chord():
    outline = stations(PLANFORM)
    assert outline.y == pytest.approx([0, 0.15, 0.25, 0.75])
    assert outline.leading_x == pytest.approx([0, 0.15, 0.5, 1.0])
    assert outline.chord == pytest.approx([1, 0.7, 0.2, 0.08])


def test_s2_sweeps_the_second_segment_when_there_is_no_x3():
    assert stations(PLANFORM | {"x3": None, "s2": 45}).leading_x == pytest.approx([0, 0.15, 0.25, 0.75])


def test_the_extent_ends_at_the_tail_or_the_tip_whichever_is_further_aft():
    assert extent(PLANFORM) == pytest.approx((1.08, 0.75))
    assert extent(PLANFORM | {"s3": 20}) == pytest.approx((1.0, 0.75))


def test_the_bounds_just_contain_the_extent_of_the_real_release():
    largest = {name: high for name, (_, high) in BOUNDS.items()} | {"c3": BOUNDS["c3"][0]}
    length, half_span = extent(largest)
    assert 1.284 < length < 1.36
    assert 1.090 < half_span < 1.11


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"c3": None}, "lacks c3"),
        ({"x3": float("nan")}, "lacks x3 or s2"),
        ({"b2": 0}, "b2 is 0"),
        ({"b3": float("inf")}, "b3 is inf"),
        ({"s1": 90}, "s1 is 90"),
    ],
)
def test_an_impossible_outline_is_refused_by_name(change, message):
    with pytest.raises(UsageError, match=message):
        stations(PLANFORM | change)


@pytest.mark.parametrize("change", [{}, {"c3": 0.8}, {"x3": 0.2}, {"s3": -5}, {"b2": 0}])
def test_a_valid_planform_tapers_and_sweeps_aft(change):
    middle = {name: sum(ends) / 2 for name, ends in BOUNDS.items()}
    assert is_valid(middle | change) == (not change)
