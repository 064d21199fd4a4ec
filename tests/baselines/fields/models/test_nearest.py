import numpy as np
import pytest

from baselines.fields.models.nearest import Outline
from baselines.fields.spec import FieldSpec
from blendednet.demo.sections import DEMO_AIRCRAFT
from blendednet.loft import loft
from blendednet.planform import BOUNDS
from hub.errors import UsageError
from tests.support.training import surrogate_of

SMALLEST, LARGEST = ({name: bounds[end] for name, bounds in BOUNDS.items()} for end in (0, 1))


@pytest.mark.parametrize(("columns", "up"), [([0, 1, 2], 2), ([0, 2, 1], 1)])
def test_points_of_an_unstructured_swept_wing_get_their_shares_of_span_and_chord(columns, up):
    span, chord, side = np.random.default_rng(0).random((3, 20_000))
    y, side = 2 * span - 1, np.sign(side - 0.5)
    points = np.column_stack([abs(y) + chord**2 * (1 - 0.7 * abs(y)), y, 0.01 * side])
    aligned = Outline(points[:, columns], up).aligned(np.outer(side, [0, 0, 1])[:, columns])
    np.testing.assert_allclose(aligned[:, 0], span, atol=1e-3)
    assert np.quantile(abs(aligned[:, 1] - chord), 0.95) < 0.02
    np.testing.assert_allclose(aligned[:, 2], side, atol=0.051)


def test_a_signature_tells_shapes_apart_but_not_meshes():
    coarse, fine, other = (
        Outline(loft(planform, points, DEMO_AIRCRAFT).points, 2).signature()
        for planform, points in ((SMALLEST, 1000), (SMALLEST, 20_000), (LARGEST, 1000))
    )
    assert np.linalg.norm(coarse - fine) < 0.1 * np.linalg.norm(coarse - other)


@pytest.fixture
def prepared(tiny, view):
    def make(rows, conditions=None, **sizes):
        network = tiny("nearest", FieldSpec.from_view(view, conditions), **sizes)
        network.prepare(rows)
        return surrogate_of("nearest", network)

    return make


def cases_of(rows):
    arrays = {name: rows.slices(name) for name in ("points", "normals", "cp")}
    return [
        scalars | {name: slices[index].read() for name, slices in arrays.items()}
        for index, scalars in enumerate(rows.scalars.to_pylist())
    ]


def test_it_carries_the_closest_cases_field_onto_another_planform(prepared, view):
    model = prepared(view.rows("train"))
    for case in cases_of(view.rows("train"))[::5]:
        x, y, z = case["points"].T
        longer_and_more_swept = np.column_stack([0.8 * x + 0.3 * abs(y), 1.4 * y, z])
        query = case | {"points": longer_and_more_swept, "mach": case["mach"] + 0.002}
        assert np.mean(abs(model.predict(query)["cp"] - case["cp"]) < 5e-3) > 0.8


def test_conditions_choose_the_case_before_shape_does(prepared, view):
    model, cases = prepared(view.rows("train")), cases_of(view.rows("train"))
    here, there = cases[0], cases[-1]
    predicted = model.predict(there | {"points": here["points"], "normals": here["normals"]})["cp"]
    assert abs(predicted[:, None] - there["cp"]).min(axis=1).max() < 5e-3
    assert abs(predicted - here["cp"]).max() > 0.1


def test_upper_and_lower_sides_stay_apart_however_thin_the_wing(prepared, view):
    model, case = prepared(view.rows("train")), cases_of(view.rows("train"))[0]
    flattened = case | {"points": case["points"] * [1, 1, 0]}
    facing = abs(case["normals"][:, 2]) > 0.5
    np.testing.assert_allclose(model.predict(flattened)["cp"][facing], case["cp"][facing], atol=5e-3)


def test_without_conditions_it_chooses_by_shape(prepared, view):
    rows = view.rows("train")
    rows = rows.take(np.unique(rows.scalars["geometry_id"].to_pylist(), return_index=True)[1])
    model = prepared(rows, conditions=[])
    assert len(rows) > 3
    for case in cases_of(rows):
        np.testing.assert_allclose(model.predict(case)["cp"], case["cp"], atol=5e-3)


def test_its_size_is_capped_whatever_the_datasets(prepared, view, tmp_path):
    rows = view.rows("train")
    model = prepared(rows, stored_points=100 * len(rows))
    model.save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").stat().st_size < len(rows) * (100 * 12 + 500)
    case = cases_of(rows)[-1]
    assert np.corrcoef(model.predict(case)["cp"], case["cp"])[0, 1] > 0.5


def test_predicting_before_it_holds_any_case_is_an_error(tiny, cloud):
    with pytest.raises(UsageError, match="no training cases"):
        tiny("nearest").predict_surface(*cloud(10), chunk=10)
