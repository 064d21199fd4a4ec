import pytest

from blendednet.atmosphere import reynolds_number, standard_air
from hub.errors import UsageError

# The 1976 tables: geometric kilometres, temperature, pressure, density, speed of sound and viscosity.
PUBLISHED = [
    (0, 288.150, 101325, 1.2250, 340.29, 1.7894e-5),
    (5, 255.676, 54048, 0.73643, 320.55, 1.6282e-5),
    (11, 216.774, 22700, 0.36480, 295.15, 1.4223e-5),
    (15, 216.650, 12111, 0.19476, 295.07, 1.4216e-5),
    (30, 226.509, 1197.0, 0.018410, 301.71, 1.4753e-5),
    (40, 250.350, 287.14, 0.0039957, 317.19, 1.6009e-5),
]


@pytest.mark.parametrize("row", PUBLISHED)
def test_the_air_matches_the_published_tables(row):
    air = standard_air(row[0] / 0.3048)
    found = (air.temperature, air.pressure, air.density, air.speed_of_sound, air.viscosity)
    assert found == pytest.approx(row[1:], rel=1e-4)


@pytest.mark.parametrize("row", PUBLISHED)
def test_the_reynolds_number_follows_from_the_published_tables(row):
    kilometres, _, _, density, sound, viscosity = row
    expected = density * 0.3 * sound * 2.5 / viscosity
    assert reynolds_number(kilometres / 0.3048, 0.3, 2.5) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("alt_kft", [35_000, -100, float("nan")])
def test_an_altitude_outside_the_model_is_refused(alt_kft):
    with pytest.raises(UsageError, match="thousands of feet"):
        standard_air(alt_kft)
