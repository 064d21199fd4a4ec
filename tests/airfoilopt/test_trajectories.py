import pytest

from hub.errors import DataError
from tests.airfoilopt.made_up import SHAPES, TABLE


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda val: val.drop(columns="cd_val"), r"frame 2 \(val\) lacks the columns cd_val"),
        (lambda val: val[:3], "has 1 runs of one case_num, but .* has 2 cases"),
        (lambda val: val[:-1], "case 14 ends with alpha"),
        (lambda val: val.iloc[[3, 4, 5, 0, 1, 2]], "case 14 ends with mach .* row 0 of opt_params.npy"),
        (lambda val: val.iloc[[1, 0, 2, 3, 4, 5]], "slice_num does not rise through case 2"),
        (lambda val: val.assign(case_num=val.case_num + 0.5), "case_num must hold whole numbers"),
        (lambda val: val.assign(case_num=val.case_num + 3), "gives the number 5 to 2 cases"),
    ],
)
def test_a_table_that_does_not_line_up_with_the_optima_is_refused(release, read, damage, message):
    train, test, val = release.frames()
    with pytest.raises(DataError, match=message):
        read({f"biased_data/{TABLE}": [train, test, damage(val)]})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda arrays: arrays[:2], "has 2 entries"),
        (lambda arrays: [array[1:] for array in arrays], r"\(11, 2, 192\), but .* \(12, 2, 192\)"),
        (lambda arrays: [array.transpose(0, 2, 1) for array in arrays], r"\(12, 192, 2\), but"),
    ],
)
def test_shapes_that_do_not_fit_their_table_are_refused(release, read, damage, message):
    with pytest.raises(DataError, match=f"{SHAPES}.*{message}"):
        read({f"biased_data/{SHAPES}": damage(release.shapes())})
