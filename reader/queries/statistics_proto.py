"""Writes the summaries of features in the form that TensorFlow Data Validation gives them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from tensorflow_metadata.proto.v0 import statistics_pb2

from ..keys import printable
from .numbers import Distribution, Numbers
from .statistics import FeatureSummary
from .texts import TextCounts

# As in TensorFlow Data Validation's defaults.
_BUCKETS, _TOP_VALUES, _RANKS = 10, 20, 1000


def statistics_proto(name: str, records: int, summaries: Mapping[str, FeatureSummary]) -> Any:
    result = statistics_pb2.DatasetFeatureStatisticsList()
    dataset = result.datasets.add(name=printable(name), num_examples=records)
    for feature_name, summary in summaries.items():
        feature = dataset.features.add()
        feature.path.step.append(feature_name)
        if summary.is_text:
            feature.type = feature.STRING
            _fill_common(feature.string_stats.common_stats, summary)
            _fill_texts(feature.string_stats, summary.texts)
        else:
            is_whole = np.dtype(summary.feature.dtype).kind in "biu"
            feature.type = feature.INT if is_whole else feature.FLOAT
            _fill_common(feature.num_stats.common_stats, summary)
            _fill_numbers(feature.num_stats, summary.numbers, summary.gaps)
    return result


def _fill_common(stats: Any, summary: FeatureSummary) -> None:
    stats.SetInParent()
    stats.num_missing, stats.num_non_missing = summary.missing, summary.counts.count
    if summary.counts.count:
        counts = summary.counts.distribution()
        stats.min_num_values, stats.max_num_values = int(counts.values[0]), int(counts.values[-1])
        stats.tot_num_values, stats.avg_num_values = summary.total, summary.counts.mean
        _fill_quantiles(stats.num_values_histogram, counts)


def _fill_texts(stats: Any, texts: TextCounts) -> None:
    stats.unique, stats.avg_length = texts.unique(), texts.size / (texts.count or 1)
    for rank, (text, count) in enumerate(texts.commonest(_RANKS)):
        label = printable(text)
        if rank < _TOP_VALUES:
            stats.top_values.add(value=label, frequency=count)
        stats.rank_histogram.buckets.add(
            low_rank=rank, high_rank=rank, label=label, sample_count=count
        )


def _fill_numbers(stats: Any, numbers: Numbers, gaps: int) -> None:
    standard, quantiles = (
        stats.histograms.add(type=kind, num_nan=numbers.nan, num_undefined=gaps)
        for kind in ("STANDARD", "QUANTILES")
    )
    infinite = [(-math.inf, numbers.minus_infinite), (math.inf, numbers.plus_infinite)]
    below, above = ([each] if each[1] else [] for each in infinite)
    if numbers.count:
        finite = numbers.distribution()
        stats.mean, stats.std_dev, stats.num_zeros = numbers.mean, numbers.deviation, numbers.zeros
        stats.median = finite.quantiles(np.array([0.5]))[0]
    for histogram, fill in ((standard, _fill_standard), (quantiles, _fill_quantiles)):
        _add_points(histogram, below)
        if numbers.count:
            fill(histogram, finite)
        _add_points(histogram, above)
    if standard.buckets:
        stats.min, stats.max = standard.buckets[0].low_value, standard.buckets[-1].high_value


def _add_points(histogram: Any, points: list[tuple[float, int]]) -> None:
    for value, count in points:
        histogram.buckets.add(low_value=value, high_value=value, sample_count=count)


def _fill_standard(histogram: Any, distribution: Distribution) -> None:
    """Buckets of equal width. Each holds its low end, and the last also its high end."""
    values, counts = distribution
    low, high = values[0], values[-1]
    # Halves cannot overflow in their difference.
    edges = np.linspace(low / 2, high / 2, _BUCKETS + 1 if low < high else 2) * 2
    edges[0], edges[-1] = low, high
    ranks = np.r_[0, counts.cumsum()][np.r_[values.searchsorted(edges[:-1]), len(values)]]
    for (start, end), count in zip(itertools.pairwise(edges), np.diff(ranks), strict=True):
        histogram.buckets.add(low_value=start, high_value=end, sample_count=count)


def _fill_quantiles(histogram: Any, distribution: Distribution) -> None:
    """Each bucket counts the values up to its high end. Buckets with one such end share them."""
    histogram.type = histogram.QUANTILES
    edges = distribution.quantiles(np.arange(_BUCKETS + 1) / _BUCKETS)
    ends, which, repeats = np.unique(edges[1:], return_inverse=True, return_counts=True)
    ranks = distribution.counts.cumsum()[distribution.values.searchsorted(ends)]
    counts = (np.diff(ranks, prepend=0) / repeats)[which]
    for (start, end), count in zip(itertools.pairwise(edges), counts, strict=True):
        histogram.buckets.add(low_value=start, high_value=end, sample_count=count)
