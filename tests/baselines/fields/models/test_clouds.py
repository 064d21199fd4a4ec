import torch

from baselines.fields.models.clouds import split_into_clouds


def test_every_cloud_covers_a_structured_mesh_even_when_a_stride_would_follow_one_line():
    points = torch.cartesian_prod(torch.arange(64.0), torch.arange(64.0), torch.zeros(1))
    clouds = split_into_clouds(points, 64)
    assert sorted(clouds.flatten().tolist()) == list(range(64 * 64))
    assert points[clouds][..., :2].std(dim=1).min() > 0.75 * points[:, 0].std()


def test_a_small_surface_fills_its_cloud_evenly_as_in_training():
    clouds = split_into_clouds(torch.arange(30.0).view(10, 3), 25)
    assert clouds.shape == (1, 25) and set(clouds.flatten().bincount().tolist()) == {2, 3}
