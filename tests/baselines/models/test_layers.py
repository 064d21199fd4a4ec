import torch

from baselines.models.layers import weighted_means


def test_pooling_a_large_cloud_does_not_overflow_half_precision():
    weights, values = torch.ones(1, 80_000, 1).half(), torch.full((1, 80_000, 2), 3.0).half()
    with torch.autocast("cpu", torch.float16):
        means, masses = weighted_means([weights], [values])
    assert means.tolist() == [[[3, 3]]] and masses.tolist() == [[1]]


def test_a_slice_without_points_pools_to_zero():
    means, _ = weighted_means([torch.zeros(1, 5, 1)], [torch.ones(1, 5, 2)])
    assert means.tolist() == [[[0, 0]]]
