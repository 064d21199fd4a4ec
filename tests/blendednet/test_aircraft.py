import zipfile

import numpy as np
import pandas as pd
import pytest

from benchmarks.outside_models import painted_forces
from blendednet.aircraft import (
    BLENDEDNET,
    BLENDEDNETPP,
    aircraft_of,
    blendednet_heights,
    blendednetpp_heights,
    chord_fraction,
)
from blendednet.loft import loft
from blendednet.planform import stations
from hub import load_dataset
from hub.build import build
from hub.builder import get_builder
from tests.support.planforms import PLANFORM

# The default planform of the release's OpenVSP model.
DEFAULT = {"b1": 0.15, "b2": 0.1, "b3": 0.5, "c2": 0.72, "c3": 0.28, "c4": 0.09, "s1": 60, "s2": 50, "s3": 40}


def test_the_third_station_names_the_release():
    assert aircraft_of(PLANFORM | {"s2": None}) == BLENDEDNETPP
    assert aircraft_of(DEFAULT | {"x3": float("nan")}) == BLENDEDNET


def test_edges_pass_through_the_stations_and_the_tip_rises_by_the_dihedral():
    outline = stations(DEFAULT)
    cuts = BLENDEDNET.cut(DEFAULT, -outline.y)
    assert cuts.leading == pytest.approx(outline.leading_x + 1j * np.array([0, 0, 0, 0.5 * 0.052408]))
    assert cuts.chord == pytest.approx(outline.chord)
    assert cuts.shares == pytest.approx(np.eye(4))


WING = {"aspect_ratio": 8, "taper": 1, "sweep_deg": 0}


def rings_of(case):
    """Return the loft's rings of the right half, as places x + iz."""
    surface = loft(case, 20_000)
    rings = surface.points.reshape(len(surface.ring_y), -1, 3)[surface.ring_y >= 0]
    return rings[..., 0] + 1j * rings[..., 2], rings[:, 0, 1]


def test_a_plain_wing_has_its_aspect_ratio_taper_and_quarter_chord_sweep():
    outline = stations({"aspect_ratio": 6, "taper": 0.5, "sweep_deg": 45})
    assert (outline.area, outline.y[-1], outline.chord[-1]) == pytest.approx((3.375, 2.25, 0.5))
    assert outline.leading_x + outline.chord / 4 == pytest.approx(0.25 + outline.y)


def test_twist_raises_the_tips_nose_about_its_quarter_chord_and_dihedral_lifts_it():
    rings, _ = rings_of(WING | {"twist_deg": 6, "dihedral_deg": 3})
    nose, tail = rings[-1, 0], rings[-1, rings.shape[1] // 2]
    assert np.degrees(np.angle(tail - nose)) == pytest.approx(-6, abs=1e-3)
    assert 0.75 * nose + 0.25 * tail == pytest.approx(0.25 + 4j * 0.052408, abs=1e-5)


def test_an_elevon_lowers_the_trailing_edge_as_a_hinge_at_three_quarters_would():
    (plain, _), (flapped, _) = rings_of(WING), rings_of(WING | {"elevon_deg": 10})
    drop = (plain - flapped)[-1]
    assert drop[len(drop) // 2] == pytest.approx(0.25j * 0.176327, abs=1e-6)
    assert (drop[plain[-1].real < 0.65] == 0).all()


def test_twist_and_an_elevon_leave_the_body_alone():
    (plain, y), (changed, _) = rings_of(PLANFORM), rings_of(PLANFORM | {"twist_deg": -5, "elevon_deg": 10})
    is_body = y <= PLANFORM["b1"] + PLANFORM["b2"] + 1e-6
    assert (plain == changed).all(axis=1).tolist() == is_body.tolist()


def test_thickness_and_camber_make_naca_4415_of_a_plain_wing():
    section = rings_of(WING | {"thickness_scale": 1.25, "added_camber": 0.04})[0][0]
    upper, lower = section[1 : len(section) // 2], section[: len(section) // 2 : -1]
    mean_line = (upper + lower) / 2
    assert (upper - lower).imag.max() == pytest.approx(0.15, abs=3e-4)
    assert mean_line[mean_line.imag.argmax()].real == pytest.approx(0.4, abs=0.02)
    assert mean_line.imag.max() == pytest.approx(0.04, abs=1e-4)


def test_the_leading_edge_has_no_kink():
    y = stations(DEFAULT).y[:3, None] + [-1e-4, 0, 1e-4]
    slopes = np.diff(BLENDEDNET.cut(DEFAULT, y.ravel()).leading.real.reshape(3, 3)) / 1e-4
    assert np.degrees(np.arctan(slopes)) == pytest.approx(np.array([[0, 0], [55, 55], [45, 45]]), abs=1)


def test_the_default_aircraft_is_as_large_as_openvsp_found():
    points = loft(DEFAULT, 20_000).points
    assert points.max(axis=0) == pytest.approx([1, 0.7538, 0.0899], rel=0.006)
    y = np.linspace(0, 0.75, 500)
    assert 2 * np.trapezoid(BLENDEDNET.cut(DEFAULT, y).chord.real, y) == pytest.approx(0.5203, rel=0.04)


def test_lofts_painted_by_an_outside_model_have_the_real_forces(reference_data, tmp_path):
    build(get_builder("blendednet"), reference_data / "blendednet", tmp_path, workers=1)
    rows = load_dataset(tmp_path, "scalars", split="test").to_pandas()[::6]
    model = reference_data / "blendednet-models"
    forces = [painted_forces(model, row, row, aircraft_of(row), 3000) for row in rows.to_dict("records")]
    real = rows[["cl", "cd", "cm"]]
    errors = pd.DataFrame(forces, real.index, real.columns) - real
    assert (1 - (errors**2).mean() / real.var() > 0.98).all()


UPPER = np.linspace(0, np.pi, 2001)


def thickness(heights):
    return heights(UPPER) - heights(-UPPER)


@pytest.mark.parametrize("heights", [blendednet_heights, blendednetpp_heights])
def test_sections_close_at_both_edges_and_nowhere_else(heights):
    assert heights(np.array([0, np.pi])) == pytest.approx(0, abs=1e-12)
    assert (thickness(heights)[:, 1:-1] > 0).all()


def test_blendednetpp_sections_are_as_thick_as_their_names_say():
    assert thickness(blendednetpp_heights).max(axis=1) == pytest.approx([0.18, 0.18, 0.12, 0.12], abs=3e-3)


def test_blendednet_sections_are_symmetric_with_the_thickness_and_area_that_openvsp_stored():
    assert np.array_equal(blendednet_heights(UPPER), -blendednet_heights(-UPPER))
    found = thickness(blendednet_heights)
    assert found.max(axis=1) == pytest.approx([0.17907, 0.17907, 0.17907, 0.11929], abs=2e-4)
    areas = np.trapezoid(found, chord_fraction(UPPER))
    assert areas[[0, 3]] * [1000**2, 90**2] == pytest.approx([112012.8, 655.6], rel=0.01)


def test_the_third_section_follows_the_whole_published_table(reference_data):
    with zipfile.ZipFile(reference_data / "uiuc-airfoils.zip") as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("sc20412.dat"))
        x, z = np.loadtxt(archive.read(name).decode().splitlines(), skiprows=1).T
    side = np.where(np.arange(len(x)) <= x.argmin(), 1, -1)
    closed = z - x * np.where(side > 0, z[0], z[-1])
    errors = np.abs(blendednetpp_heights(side * np.arccos(1 - 2 * x))[2] - closed)
    misprint = (x == 0.73) & (side < 0)
    assert errors[~misprint].max() < 1.5e-4
