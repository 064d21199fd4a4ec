import multiprocessing
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from baselines import FieldSpec, SurfaceLoader
from baselines.fields.draws import _subset
from blendednet import load_dataset
from hub.errors import UsageError
from hub.resolve import open_view
from hub.store.shards import take_together
from tests.support.training import tensors_of

TAKE = "baselines.fields.draws.take_together"


@pytest.fixture(scope="module")
def loader(small_demo):
    view = open_view(small_demo)
    spec = FieldSpec.from_view(view)
    return lambda rows=slice(None), **options: SurfaceLoader(
        view.rows("train").take(np.arange(39)[rows]), spec, **{"points": 50} | options
    )


def by_case(*loaders, epoch=0):
    return [
        (int(case), points)
        for one in loaders
        for batch in one.epoch(epoch)
        for case, points in zip(batch.cases, batch.points, strict=True)
    ]


def same(first, second):
    return all(
        all(map(torch.equal, tensors_of(a), tensors_of(b))) for a, b in zip(first, second, strict=True)
    )


def test_a_batch_holds_the_cases_own_values_scaled_by_the_training_split(loader, small_demo):
    rows = list(load_dataset(small_demo, split="train"))
    points = np.concatenate([row["points"] for row in rows])
    targets = np.concatenate([np.c_[row["cp"], row["cf"][:, ::2]] for row in rows]).astype(float)
    log_re = np.log10([row["reynolds"] for row in rows])

    batch = next(iter(loader(areas=True)))
    row = rows[batch.cases[2]]
    scaled = 2 * (row["points"] - points.min(axis=0)) / np.ptp(points, axis=0) - 1
    chosen = np.linalg.norm(batch.points[2].numpy()[:, None] - scaled, axis=2).argmin(axis=1)
    assert len(set(chosen)) == 50
    np.testing.assert_allclose(batch.points[2], scaled[chosen], atol=1e-6)
    np.testing.assert_array_equal(batch.normals[2], row["normals"][chosen])
    np.testing.assert_array_equal(batch.areas[2], row["areas"][chosen])
    expected = (np.c_[row["cp"], row["cf"][:, ::2]] - targets.mean(axis=0)) / targets.std(axis=0)
    np.testing.assert_allclose(batch.targets[2], expected[chosen], atol=1e-5)
    assert batch.conditions[2, 9] == pytest.approx((np.log10(row["reynolds"]) - log_re.mean()) / log_re.std())


@pytest.mark.parametrize(("world_size", "batch_size"), [(1, 8), (2, 8), (4, 1), (5, 7), (39, 64)])
def test_each_case_comes_once_an_epoch_and_ranks_keep_in_step(loader, world_size, batch_size):
    ranks = [loader(rank=rank, world_size=world_size, batch_size=batch_size) for rank in range(world_size)]
    drawn, alone = by_case(*ranks), dict(by_case(loader()))
    assert sorted(case for case, _ in drawn) == list(range(39))
    assert all(torch.equal(points, alone[case]) for case, points in drawn)
    assert len({len(list(rank)) for rank in ranks}) == 1


@pytest.mark.parametrize("options", [{"keep": "memory"}, {"keep": "device"}, {"keep": "disk", "workers": 2}])
def test_where_the_data_is_kept_and_who_reads_it_change_nothing(loader, options):
    assert same(loader(areas=True, indices=True, **options), loader(areas=True, indices=True))


def test_seeds_and_epochs_differ_and_an_epoch_resumes(loader):
    one = loader()
    first, second = list(one), list(one)
    assert same(second[2:], loader().epoch(1, first_step=2))
    assert not same(first, second)
    assert not same(first, loader(seed=1))


def test_every_point_is_equally_likely(loader):
    one = loader(rows=slice(1), keep="memory")
    drawn = torch.cat([batch.points[0] for _ in range(400) for batch in one])
    counts = drawn.unique(dim=0, return_counts=True)[1]
    assert len(counts) == one._source.lengths[0]
    assert stats.chisquare(counts).pvalue > 0.01


def test_a_small_surface_repeats_its_points_evenly(loader):
    (batch,) = loader(rows=slice(1), points=1000)
    counts = batch.points[0].unique(dim=0, return_counts=True)[1]
    assert (counts.sum(), counts.max() - counts.min()) == (1000, 1)


@pytest.mark.parametrize("points", [50, 1000])
def test_drawing_ahead_spares_reads_and_changes_no_batch(loader, monkeypatch, points):
    from_disk, from_memory = (loader(slice(4), points=points, keep=keep) for keep in ("disk", "memory"))
    reads, take = [], take_together
    monkeypatch.setattr(TAKE, lambda *arguments: reads.append(1) or take(*arguments))
    for epoch in [*range(20), 3]:
        assert same(from_disk.epoch(epoch), from_memory.epoch(epoch))
    assert len(reads) <= 4 * 4  # cases, and 4 reads in place of 21


def test_workers_need_no_process_and_no_shared_memory_and_last_across_epochs(loader, monkeypatch):
    def refuse(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(multiprocessing.process.BaseProcess, "start", refuse)
    monkeypatch.setattr(torch.UntypedStorage, "_new_using_fd_cpu", refuse)
    threads, take = set(), take_together
    monkeypatch.setattr(TAKE, lambda *a, **k: threads.add(threading.current_thread()) or take(*a, **k))
    one = loader(workers=2, keep="disk")
    assert sum(len(batch.cases) for _ in range(20) for batch in one) == 20 * 39
    assert len(threads) <= 2 and threading.main_thread() not in threads


@pytest.mark.parametrize("points", [16, None])
def test_a_batch_is_on_one_device_and_a_transform_gets_it_on_the_cpu(loader, points):
    def jitter(batch, generator):
        return replace(batch, points=batch.points + torch.randn(batch.points.shape, generator=generator))

    options = {"rows": slice(2), "points": points, "indices": True, "forces": True, "mirror": True}
    (batch,) = loader(keep="device", device="meta", **options)
    assert {tensor.device.type for tensor in tensors_of(batch)} == {"meta"}
    assert same(
        loader(keep="device", device="meta", transform=jitter, **options), loader(transform=jitter, **options)
    )
    with pytest.raises(UsageError, match="must return the batch"):
        list(loader(transform=lambda batch, generator: None, **options))


def test_by_default_as_many_cases_are_kept_as_there_is_room_for(loader, monkeypatch):
    monkeypatch.setattr("baselines.fields.draws.spare_bytes", lambda device: 100_000)
    one = loader()
    assert same(one, loader(keep="disk"))
    kept = [
        sum(array.nbytes for array in surface.arrays.values()) for surface in one._kept._surfaces.values()
    ]
    assert sum(kept[:-1]) < 100_000 <= sum(kept)


def test_a_large_draw_is_fair_to_points_and_to_pairs():
    draws = [_subset(np.random.default_rng(seed), 8000, 2000) for seed in range(300)]
    assert all(len(rows) == 2000 and (np.diff(rows) > 0).all() for rows in draws)
    # Without repeats, a count varies by 3/4 of what the test expects.
    spread = stats.chisquare(np.bincount(np.concatenate(draws), minlength=8000)).statistic / (0.75 * 7999)
    assert spread == pytest.approx(1, abs=0.05)
    assert np.mean([(np.diff(rows) == 1).mean() for rows in draws]) == pytest.approx(0.25, abs=0.003)


def test_by_area_a_point_comes_in_proportion_to_its_area(loader, small_demo):
    (batch,) = loader(rows=slice(1), points=100_000, by_area=True, indices=True)
    areas = load_dataset(small_demo, split="train")[0]["areas"].astype(float)
    counts = np.bincount(batch.indices[0], minlength=len(areas))
    assert stats.chisquare(counts, areas / areas.sum() * 100_000).pvalue > 0.01


def test_a_filtered_split_gives_the_batches_of_the_same_rows(loader, small_demo):
    split = load_dataset(small_demo, split="train")
    fast = np.flatnonzero(np.array(split["mach"]) > 0.3)[1:]
    chosen = split.filter(lambda row: row["mach"] > 0.3).select(range(1, len(fast) + 1))
    spec = FieldSpec.from_view(open_view(small_demo))
    for points in (50, None):
        assert same(SurfaceLoader(chosen, spec, points=points), loader(fast, points=points))
    with pytest.raises(UsageError, match="one split"):
        SurfaceLoader(load_dataset(small_demo), spec)


def test_mirroring_and_a_transform_are_seeded(loader):
    def jitter(batch, generator):
        return replace(batch, targets=torch.rand(batch.targets.shape, generator=generator))

    changed = [list(loader(mirror=True, transform=jitter, workers=workers)) for workers in (0, 2)]
    assert same(*changed)
    assert not torch.equal(changed[0][0].targets[0], changed[0][1].targets[0])
    before, after = (torch.cat([batch.normals for batch in batches]) for batches in (loader(), changed[0]))
    is_mirrored = (after == before * torch.tensor([1, -1, 1])).all(dim=(1, 2))
    assert 10 < is_mirrored.sum() < 29 and torch.equal(after[~is_mirrored], before[~is_mirrored])
