"""Columns of numbers that one scale does not fit: spread over many magnitudes, or with outliers.

Standardising such a column squeezes most of its values into one point.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from coopenv.arrays import BoolArray, FloatArray
from coopenv.io.names import fold
from coopenv.io.tables import Records
from coopenv.problems.table.cells import Cells, is_text

# An outlier is further from the other values than so many times their whole range.
_FAR = 10
# A reward that is this far off, all alone, beside rewards whose range is at most `_LIGHT_TAILS`
# times their interquartile range, comes from no heavy tail.
_VERY_FAR, _LIGHT_TAILS = 100, 10
# Outliers are at most one value in so many. More are a part of the distribution.
_RARE = 5
# Values that are this far off are ordinary, but may widen their column's spread by this factor.
_SOMEWHAT_FAR, _WIDER = 1.5, 1.25
# Instruments and surveys write such numbers where they have none.
_MISSING_CODE = re.compile(r"(-99+|999+)(\.9+)?")
# A column's evenness is the share of its range that holds half of its distinct values, and is near
# 0.5 if they are evenly spread. A kernel takes the values in a sliver for equal.
_SLIVER, _UNEVEN, _EVEN = 0.02, 0.15, 0.35


def with_logarithms(records: Records, names: Collection[str]) -> Records:
    """Returns the records with the natural logarithms of the named columns."""

    def logged(column: Any) -> Any:
        if column is None or fold(column.name) not in names:
            return column
        if is_text(column):
            raise ValueError(f"`log` takes columns of numbers, and {column.name!r} is not one")
        if column.min() <= 0:
            raise ValueError(f"{_cell(records, column, column <= 0)}, which has no logarithm")
        return _logarithm(column)

    features = [logged(column) for column in records.features]
    return replace(records, features=features, rewards=logged(records.rewards))


def with_even_features(records: Records, named: Collection[str], notes: list[str]) -> Records:
    """Returns the records with each unnamed feature on a scale that suits it, and notes how."""
    features = []
    for column in records.features:
        if not is_text(column) and column.name not in named:
            if _is_log_spaced(column):
                notes.append(f"Put {column.name!r} on a logarithmic scale")
                column = _logarithm(column)
            column = _with_short_tails(column, notes)
        features.append(column)
    return replace(records, features=features)


def without_outliers(records: Records, notes: list[str]) -> Records:
    """Returns the rows with no outlier in their reward or features, and notes the others."""
    skipped = np.zeros(len(records.agent), dtype=bool)
    for column in (records.rewards, *records.features):
        outliers = _outliers_in(column)
        if outliers.any():
            first = _cell(records, column, outliers)
            notes.append(f"Skipped {outliers.sum():,} of the rows for an outlier. {first}")
            skipped |= outliers
    return records.rows(~skipped)


def refuse_feature_outliers(records: Records, named: Collection[str]) -> None:
    """Raises a ValueError for an outlier in a feature that the user did not name."""
    for column in records.features:
        if column.name not in named:
            _refuse(records, column, _outliers_in(column))


def refuse_reward_outliers(records: Records) -> None:
    """Raises a ValueError for a reward that is hardly a measurement. Heavy tails and hits pass."""
    rewards = records.rewards.to_numpy()
    doubtful = _missing_codes(rewards)
    far = _outliers(rewards, _VERY_FAR)
    if far.sum() == 1:
        others = rewards[~far]
        lower, upper = np.quantile(others, [0.25, 0.75])
        if np.ptp(others) <= _LIGHT_TAILS * (upper - lower):
            doubtful |= far
    _refuse(records, records.rewards, doubtful)


def usual_cells(cells: Cells) -> BoolArray:
    """Returns the cells that set the prior and the noise, which no outlier should drown.

    High outliers count if most agents have one, since they are then the hits that all look for.
    """
    outliers = _outliers(cells.means)
    hits = outliers & (cells.means > np.median(cells.means))
    num_agents = cells.sizes.shape[1]
    agent = np.repeat(np.arange(cells.sizes.size) % num_agents, cells.sizes.ravel())
    if 2 * len(np.unique(agent[hits])) > num_agents:
        outliers &= ~hits
    return ~outliers


def _refuse(records: Records, column: Any, outliers: BoolArray) -> None:
    if outliers.any():
        others = column[~outliers]
        remedy = "Correct it"
        if records.rewards is not None:  # An agent cannot do without its context.
            remedy += ", or leave out such rows with `outliers='skip'`"
        raise ValueError(
            f"{_cell(records, column, outliers)}, but its other values lie between "
            f"{others.min():g} and {others.max():g}. {remedy}. If it is meant so, pass "
            "`outliers='keep'`."
        )


def _cell(records: Records, column: Any, rows: Any) -> str:
    line, value = next(iter(column[rows].items()))
    return f"{records.origin} {line}: the column {column.name!r} holds {value:g}"


def _outliers_in(column: Any) -> BoolArray:
    """Returns the outliers of a column, on the scale that suits it."""
    if is_text(column):
        return np.zeros(len(column), dtype=bool)
    even = _logarithm(column) if _is_log_spaced(column) else column
    return _outliers(even.to_numpy()) | _missing_codes(column.to_numpy())


def _outliers(values: FloatArray, far: float = _FAR) -> BoolArray:
    """Returns which values lie far from the others, if they are few."""
    apart = _apart(values, far)
    return apart if _RARE * apart.sum() <= len(values) else np.zeros_like(apart)


def _missing_codes(values: FloatArray) -> BoolArray:
    """Returns which values lie far from the others and are such as -9999, however many they are."""
    candidates = np.unique(values[_apart(values, _FAR)])
    codes = [value for value in candidates if _MISSING_CODE.fullmatch(f"{value:.12g}")]
    return np.isin(values, codes)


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


def _is_log_spaced(column: Any) -> bool:
    """Returns whether the values are far more evenly spread on a logarithmic scale."""
    # One outlier also squeezes the rest, and is to be refused, not hidden by a logarithm.
    usual = column[~_outliers(column.to_numpy())]
    plain = _evenness(usual)
    if plain > _UNEVEN:
        return False
    logarithmic = _evenness(_logarithm(usual))
    return logarithmic > _EVEN or (plain < _SLIVER and logarithmic > 3 * plain)


def _evenness(column: Any) -> float:
    distinct = np.unique(column)
    low, high = _densest_half(distinct)
    return float((high - low) / np.ptp(distinct)) if len(distinct) > 2 else 1.0


def _with_short_tails(column: Any, notes: list[str]) -> Any:
    """Returns the column with its far values drawn in, if they would squeeze the others."""
    values = column.to_numpy()
    bulk = values[~_outliers(values, _SOMEWHAT_FAR)]
    low, high = bulk.min(), bulk.max()
    inside = values.clip(low, high)
    excess = values - inside
    unit = (high - low) / 4 or 1.0
    shortened = inside + np.sign(excess) * unit * np.log1p(np.abs(excess) / unit)
    if np.unique(values).std() <= _WIDER * np.unique(shortened).std():
        return column
    notes.append(f"Put {column.name!r} on a logarithmic scale outside {low:g} to {high:g}")
    return column.where(excess == 0, shortened)


def _logarithm(column: Any) -> Any:
    """Returns log(x), or with zeros or negative values asinh(x / s), which is linear below s."""
    if column.min() > 0:
        return np.log(column).rename(f"log({column.name})")
    small = np.quantile(np.unique(np.abs(column[column != 0])), 0.1, method="lower")
    return np.arcsinh(column / small).rename(f"asinh({column.name} / {small:g})")
