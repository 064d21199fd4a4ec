import numpy as np
import pytest

from airfoilopt.geometry import proportions, surfaces
from airfoilopt.naca import naca
from hub.errors import UsageError


# Upper and lower ordinates at 30% of the chord, in percent, from Abbott and von Doenhoff's tables.
@pytest.mark.parametrize(
    ("digits", "ordinates"), [("0012", (6.00, -6.00)), ("2412", (7.88, -4.12)), ("23012", (7.55, -4.46))]
)
def test_published_ordinates(digits, ordinates):
    assert 100 * np.array(surfaces(naca(digits), 0.3)) == pytest.approx(ordinates, abs=0.02)


@pytest.mark.parametrize("line", ["10", "20", "30", "40", "50", "21", "31", "41", "51"])
def test_a_five_digit_codes_camber_peaks_where_its_second_digit_says(line):
    x = np.linspace(0, 1, 401)
    camber = np.mean(surfaces(naca(f"2{line}01"), x), axis=0)
    assert x[camber.argmax()] == pytest.approx(int(line[0]) / 20, abs=0.006)
    assert proportions(naca(f"4{line}01"))["camber"] == pytest.approx(2 * camber.max(), rel=0.02)


@pytest.mark.parametrize("digits", ["2400", "2012", "63012", "27012"])
def test_a_code_without_a_formula_is_refused(digits):
    with pytest.raises(UsageError, match=digits):
        naca(digits)
