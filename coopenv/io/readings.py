"""The one rule for delimiters, numbers and times: the strict readings that fit must agree."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def agreed(readings: Mapping[str, Any], keyword: str, cell: Callable[[int], str]) -> str:
    """Returns the first reading's setting, or raises a ValueError if another reading differs.

    Each setting of the keyword has an array of what it makes of the cells. `cell(i)` names one.
    """
    first, *others = readings
    for other in others:
        differ = np.flatnonzero(np.asarray(readings[first]) != np.asarray(readings[other]))
        if len(differ):
            choices = " or ".join(f"`{keyword}={setting!r}`" for setting in readings)
            raise ValueError(f"{cell(differ[0])}, which has more than one reading. Pass {choices}.")
    return first
