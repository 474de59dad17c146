"""The rule that the readings which fit must agree."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def agreed(readings: Mapping[str, Any], keyword: str, cell: Callable[[int], str]) -> str:
    """Returns the setting of the first reading, or raises a ValueError if another differs.

    Args:
        readings: for each setting of the keyword, an array with what it makes of each cell.
        keyword: the one with which the user can choose a reading.
        cell: names the cell at a position of the arrays.
    """
    first, *others = readings
    for other in others:
        differ = np.flatnonzero(np.asarray(readings[first]) != np.asarray(readings[other]))
        if len(differ):
            choices = " or ".join(f"`{keyword}={setting!r}`" for setting in readings)
            raise ValueError(f"{cell(differ[0])}, which has more than one reading. Pass {choices}.")
    return first
