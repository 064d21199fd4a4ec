import numpy as np
import pytest

from baselines.shapes.latent_map import compare_neighbours


def compare(places, dataset_numbers, geometry_ids):
    return compare_neighbours(
        np.array(places, float)[:, None], np.array(dataset_numbers), np.array(list(geometry_ids))
    )


def test_neighbours_on_a_line():
    nearest_is_same, chance = compare([0, 1, 8, 10, 11], [0, 0, 0, 1, 1], "abcde")
    assert nearest_is_same.tolist() == [True, True, False, True, True]
    assert chance == pytest.approx([2 / 4, 2 / 4, 2 / 4, 1 / 4, 1 / 4])


def test_a_twin_in_another_dataset_is_no_neighbour():
    nearest_is_same, chance = compare([0, 10, 1, 11], [0, 0, 1, 1], "abab")
    assert nearest_is_same.tolist() == [True, False, False, True]
    assert chance.tolist() == [0.5] * 4
