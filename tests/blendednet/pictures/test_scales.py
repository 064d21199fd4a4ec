import numpy as np

from blendednet.pictures.scales import error_scale, field_scale


def test_many_extreme_points_on_little_area_do_not_set_the_scale():
    values = np.r_[np.linspace(-1, 1, 101), np.full(100, -50)]
    scale = field_scale("cp", "viridis", values, np.r_[np.ones(101), np.full(100, 1e-4)])
    assert -1 <= scale.low < -0.95 and 0.95 < scale.high <= 1


def test_a_constant_field_and_a_perfect_prediction_still_have_a_range():
    field = field_scale("cf", "viridis", np.zeros(5), np.ones(5))
    error = error_scale("error", np.zeros(5), np.ones(5), field)
    assert field.low < 0 < field.high and error.low < 0 < error.high


def test_an_error_scale_is_centred_on_zero():
    field = field_scale("cp", "viridis", np.arange(3.0), np.ones(3))
    scale = error_scale("error", np.array([-0.1, -0.3, -0.2]), np.ones(3), field)
    assert (scale.low, scale.high) == (-0.3, 0.3)
