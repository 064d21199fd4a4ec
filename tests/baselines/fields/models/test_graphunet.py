import torch


@torch.no_grad()
def test_five_levels_halve_the_cloud_and_double_the_width_then_come_back(tiny, cloud):
    network, shapes = tiny("graphunet", width=4, widest=64, levels=5), []
    for layer in (*network.down, *network.up):
        layer.register_forward_hook(lambda _, inputs, output: shapes.append(tuple(output.shape[1:])))
    network(*(x[None] for x in cloud(160)))
    down = [(160, 4), (80, 8), (40, 16), (20, 32), (10, 64)]
    assert shapes == down + down[-2::-1]


def test_pooling_lets_a_point_hear_further_than_as_many_flat_layers(tiny, cloud, heard_by):
    unet, flat = tiny("graphunet", neighbours=2, levels=5), tiny("graphsage", neighbours=2, layers=9)
    assert len(heard_by(unet, *cloud(600))) > 4 * len(heard_by(flat, *cloud(600)))


@torch.no_grad()
def test_skips_keep_apart_the_points_that_pooling_merges(tiny, cloud):
    network = tiny("graphunet", levels=2, pool_ratio=0.01)
    assert len(network(*(x[None] for x in cloud(50)))[0].unique(dim=0)) == 50


@torch.no_grad()
def test_pooling_is_random_in_training_only(tiny, cloud):
    network, inputs = tiny("graphunet"), [x[None] for x in cloud(64)]
    assert torch.equal(network(*inputs), network(*inputs))
    network.train()
    assert not torch.allclose(network(*inputs), network(*inputs), atol=1e-3)
