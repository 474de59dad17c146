"""Columns of numbers that one scale does not fit: spread over many magnitudes, or with outliers.

Standardising such a column squeezes most of its values into one point.
"""

import re
from typing import Any

import numpy as np

from coopenv.arrays import BoolArray, FloatArray, IndexArray
from coopenv.problems.table.cells import Cells, is_text

# Distances from the bulk of the values, as multiples of its range.
_SOMEWHAT_FAR, _FAR, _VERY_FAR = 1.5, 10, 100
# Outliers are at most one value in so many. More are a part of the distribution.
_RARE = 5
# Far values may widen a feature's standard deviation by this factor.
_WIDER = 1.25
# Instruments and surveys write such numbers where they have none.
_MISSING_CODE = re.compile(r"(-99+|999+)(\.9+)?")
# A column's evenness is the share of its range that holds half of its distinct values, and is near
# 0.5 if they are evenly spread. A kernel takes the values in a sliver for equal.
_SLIVER, _UNEVEN, _EVEN = 0.02, 0.15, 0.35


def on_even_scale(column: Any, notes: list[str]) -> Any:
    """Returns a feature on a logarithmic scale, all over or in its tails, where that suits it."""
    if is_text(column):
        return column
    name = column.name
    if _is_log_spaced(column.to_numpy()):
        column = _logarithm(column).rename(f"log({name})" if column.min() > 0 else f"asinh({name})")
    elif column.min() >= 0 and column.max() < 1 and _is_log_spaced(1 - column.to_numpy()):
        column = np.log(1 - column).rename(f"log(1 - {name})")  # Such as 0.9, 0.99 and 0.999.
    if column.name != name:
        notes.append(f"Put {name!r} on a logarithmic scale")

    values = column.to_numpy()
    bulk = values[~_outliers(values, _SOMEWHAT_FAR)]
    low, high = bulk.min(), bulk.max()
    inside = values.clip(low, high)
    excess = values - inside
    unit = (high - low) / 10 or 1.0
    tail = np.log1p(np.abs(excess) / unit)
    # The furthest value ends within half the bulk's range of it.
    shortened = inside + np.sign(excess) * unit * tail / max(1, tail.max() / 5)
    if not excess.any() or np.unique(values).std() <= _WIDER * np.unique(shortened).std():
        return column
    notes.append(f"Put {column.name!r} on a logarithmic scale outside {low:g} to {high:g}")
    return column.where(excess == 0, shortened)


def wild_values(values: FloatArray, agents: IndexArray) -> BoolArray:
    """Returns which values are hardly measurements, given each one's agent.

    They are codes such as -9999, one value far from all others, or low ones of a few agents. Heavy
    tails and rare hits are not among them.
    """
    apart = _apart(values, _FAR)
    codes = [code for code in np.unique(values[apart]) if _MISSING_CODE.fullmatch(f"{code:.12g}")]
    wild = np.isin(values, codes)
    may_be_hits = apart[values.argmax()]
    far = _outliers(values, _VERY_FAR if may_be_hits else 2 * _FAR)
    of_few_agents = 2 * len(np.unique(agents[far])) <= agents.max() + 1
    if far.sum() == 1 or (far.any() and of_few_agents and not may_be_hits):
        lower, upper = np.quantile(values[~far], [0.25, 0.75])
        # With tails no heavier than exponential, n values span about log n interquartile ranges.
        if np.ptp(values[~far]) <= (2 + np.log(len(values))) * (upper - lower):
            wild |= far
    return wild


def usual_cells(cells: Cells) -> BoolArray:
    """Returns the cells that set the prior and the noise, which no outlier should drown.

    High outliers count if most agents have one, since they are then the hits that all look for.
    """
    outliers = _outliers(cells.means, _FAR)
    hits = outliers & (cells.means > np.median(cells.means))
    num_agents = cells.sizes.shape[1]
    if 2 * len(np.unique(cells.slots[hits] % num_agents)) > num_agents:
        outliers &= ~hits
    return ~outliers


def _outliers(values: FloatArray, far: float) -> BoolArray:
    """Returns which values lie far from the others, if they are few."""
    apart = _apart(values, far)
    return apart if _RARE * apart.sum() <= len(values) else np.zeros_like(apart)


def _apart(values: FloatArray, far: float) -> BoolArray:
    """Returns which values a wide gap parts from the bulk.

    The bulk starts as the densest half, and takes in whatever lies within `far` times its range.
    So it follows a heavy tail to its end, and zeros with rare hits of one size are all bulk.
    """
    distinct = np.unique(values)
    low, high = _densest_half(distinct)
    while True:
        reach = far * (high - low)
        near = distinct[(distinct >= low - reach) & (distinct <= high + reach)]
        if (near[0], near[-1]) == (low, high):
            return np.asarray((values < low) | (values > high))
        low, high = near[0], near[-1]


def _densest_half(distinct: FloatArray) -> tuple[float, float]:
    """Returns the ends of the shortest interval that holds over half of these sorted values."""
    span = len(distinct) // 2
    first = np.argmin(distinct[span:] - distinct[: len(distinct) - span])
    return distinct[first], distinct[first + span]


def _is_log_spaced(values: FloatArray) -> bool:
    """Returns whether the values, outliers aside, are far more even on a logarithmic scale."""
    usual = values[~_outliers(values, _FAR)]
    if (plain := _evenness(usual)) > _UNEVEN:
        return False
    logarithmic = _evenness(_logarithm(usual))
    return logarithmic > _EVEN or (plain < _SLIVER and logarithmic > 3 * plain)


def _evenness(values: FloatArray) -> float:
    distinct = np.unique(values)
    low, high = _densest_half(distinct)
    return float((high - low) / np.ptp(distinct)) if len(distinct) > 2 else 1.0


def _logarithm(values: Any) -> Any:
    """Returns log(x), or with zeros or negative values asinh(x / s), which is linear below s."""
    if values.min() > 0:
        return np.log(values)
    small = np.quantile(np.unique(np.abs(values[values != 0])), 0.1, method="lower")
    return np.arcsinh(values / small)
