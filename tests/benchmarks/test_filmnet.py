import pytest
import torch

from benchmarks.filmnet import twin_networks


@pytest.mark.parametrize("points", [5, 600])
def test_both_networks_have_the_authors_size_and_equal_outputs_and_gradients(points):
    torch.manual_seed(0)
    ours, per_point = (network.double() for network in twin_networks())
    inputs = [torch.randn(shape).double() for shape in ((2, points, 3), (2, points, 3), (2, 13))]
    outputs = [network(*inputs) for network in (ours, per_point)]
    torch.testing.assert_close(*outputs)
    for output in outputs:
        output.square().sum().backward()
    torch.testing.assert_close(*([p.grad for p in network.parameters()] for network in (ours, per_point)))
    assert sum(parameter.numel() for parameter in ours.parameters()) == 795_651
