"""`statistics` agrees with NumPy on the decoded records."""

import math
from collections import Counter

import numpy as np
import pytest
import tifffile
from direct import convert
from support import ROOT, noise, photos, put

from tensorshard.reader import open_dataset
from tensorshard.reader.queries import statistics, texts
from tensorshard.reader.queries.numbers import Numbers

RELEASED = sorted(each.parent for each in ROOT.glob("tests/fixtures/*-2/released/*/versions"))


def features_of(data, split="train"):
    (dataset,) = data.statistics(split).datasets
    assert dataset.num_examples == len(data.source(split))
    return {each.path.step[0]: getattr(each, each.WhichOneof("stats")) for each in dataset.features}


def counts_in(histogram):
    return [each.sample_count for each in histogram.buckets]


def check_numbers(stats, values):
    values = values.astype(np.float64)
    known = values[~np.isnan(values)]
    standard, quantiles = stats.histograms
    assert (standard.type, quantiles.type) == (standard.STANDARD, standard.QUANTILES)
    assert standard.num_nan == quantiles.num_nan == len(values) - len(known)
    assert sum(counts_in(standard)) == len(known) == pytest.approx(sum(counts_in(quantiles)))
    if len(known):
        assert (stats.mean, stats.std_dev) == pytest.approx((known.mean(), known.std()), 1e-12)
        assert (stats.min, stats.max) == (known.min(), known.max())
        assert stats.num_zeros == (known == 0).sum()
        deciles = np.sort(known)[[-(-len(known) * n // 10) - 1 for n in range(1, 11)]].tolist()
        assert [each.high_value for each in quantiles.buckets] == deciles
        assert stats.median == deciles[4]
        assert stats.min == stats.max or counts_in(standard) == np.histogram(known)[0].tolist()


def check_texts(stats, values):
    counts = Counter(each.decode() for each in values)
    assert stats.unique == len(counts)
    assert {each.label: each.sample_count for each in stats.rank_histogram.buckets} == counts
    assert [each.frequency for each in stats.top_values] == [n for _, n in counts.most_common(20)]
    assert stats.avg_length == pytest.approx(sum(map(len, values)) / (len(values) or 1))


def check(data, split):
    records = list(data.source(split))
    for name, stats in features_of(data, split).items():
        feature = data.schema[name]
        each = [np.array(r[name], object if feature.dtype == "string" else None) for r in records]
        if feature.holds_classes:
            names = np.array([label.encode() for label in data.classes], object)
            each = [names[own.ravel()] for own in each if own.shape or own >= 0]
        common, sizes = stats.common_stats, [own.size for own in each]
        assert (common.num_non_missing, common.num_missing) == (len(each), len(records) - len(each))
        assert common.tot_num_values == sum(sizes)
        assert sum(counts_in(common.num_values_histogram)) == pytest.approx(len(each))
        if each:
            assert (common.min_num_values, common.max_num_values) == (min(sizes), max(sizes))
            assert common.avg_num_values == pytest.approx(np.mean(sizes))
            values = np.concatenate(each, axis=None)
            (check_texts if values.dtype == object else check_numbers)(stats, values)


@pytest.mark.parametrize("dataset", RELEASED, ids=lambda path: path.name)
def test_every_kind_of_feature(dataset, monkeypatch):
    monkeypatch.setattr(statistics, "_BYTES_AT_ONCE", 4000)
    data = open_dataset(dataset)
    check(data, list(data.splits))
    check(data.select(keys=data.table()["key"][::2]), list(data.splits))


def test_missing_labels_and_renumbered_classes(src, tmp_path):
    photos(src / "a/train", 2)
    put(src / "a/test/0.png", noise(0))
    photos(src / "b", 1, ("ant", "dog"))
    for name in "ab":
        convert(src / name, tmp_path / name)
    data = open_dataset([tmp_path / "a", tmp_path / "b"])
    check(data, "test")
    label = features_of(data, ["train", "test"])["label"]
    assert label.common_stats.num_missing == 1
    assert [(each.value, each.frequency) for each in label.top_values] == [
        ("dog", 3),
        ("cat", 2),
        ("ant", 1),
    ]


@pytest.mark.parametrize("markers", [(-9999, -9999), (0, 7)])
def test_gaps_are_not_data(src, dst, markers):
    """Each file of the second pair has the other's marker among its measurements."""
    src.mkdir(exist_ok=True)
    known = []
    for number, marker in enumerate(markers):
        pixels = np.arange(number, number + 32, dtype="i2").reshape(4, 8) % 16
        pixels[0, :3] = marker
        known.append(pixels[pixels != marker])
        tifffile.imwrite(src / f"{number}.tif", pixels, extratags=[(42113, "s", 0, str(marker))])
    convert(src, dst, channels=1, tile="2x8", accept=["mixed-no-data"])
    stats = features_of(open_dataset(dst))["image"]
    check_numbers(stats, np.concatenate(known))
    assert stats.histograms[0].num_undefined == 64 - sum(map(len, known))


def test_infinities_have_buckets_of_their_own(src, dst):
    put(src / "a.npy", np.array([1, 3, np.nan, np.inf, np.inf, -np.inf], "f2"))
    convert(src, dst)
    stats = features_of(open_dataset(dst))["array"]
    assert (stats.mean, stats.std_dev, stats.min, stats.max) == (2, 1, -math.inf, math.inf)
    assert stats.histograms[0].num_nan == 1
    assert counts_in(stats.histograms[0]) == [1, 1, *[0] * 8, 1, 2]


def test_many_numbers_are_thinned_out():
    values = np.sort(np.r_[np.random.default_rng(0).normal(1e9, 1, 2_000_000), 1e9 + 500])
    numbers = Numbers()
    for part in np.array_split(np.r_[values[::2], values[1::2]], 41):
        numbers.add(part)
    assert numbers.mean == pytest.approx(values.mean(), 1e-14)
    assert numbers.deviation == pytest.approx(values.std(), 1e-7)
    kept, shares = numbers.distribution(), np.linspace(0, 1, 101)
    assert len(kept.values) < 150_000 and kept.counts.sum() == len(values)
    assert (kept.values[0], kept.values[-1], kept.counts[-1]) == (values[0], values[-1], 1)
    assert abs(values.searchsorted(kept.quantiles(shares)) / len(values) - shares).max() < 1e-3


def test_many_texts_are_thinned_out(monkeypatch):
    monkeypatch.setattr(texts, "_MOST_COUNTED", 100)
    monkeypatch.setattr(texts, "_MOST_HASHES", 4096)
    counts = texts.TextCounts()
    for part in range(50):
        counts.add([b"common"] * 9 + [b"x" * 300 + b"%d %d" % (part, n) for n in range(1000)])
    (first, second, *others) = counts.commonest(10**6)
    assert (first, second[1]) == ((b"common", 450), 1) and len(others) < 200
    assert counts.unique() == pytest.approx(50_001, 0.05)
