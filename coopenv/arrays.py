"""Names for the kinds of array that the project passes around."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IndexArray: TypeAlias = NDArray[np.integer[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]

# Arms that never change are copied for each agent or each round only up to this size.
LARGE_BYTES = 2**25
# Inboxes hold their numbers as float32.
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)

_Array = TypeVar("_Array", bound=NDArray[Any])


def as_array(value: Any) -> NDArray[Any]:
    """Returns `np.asarray(value)`, with the dtype `object` if its rows have unequal lengths."""
    try:
        return np.asarray(value)
    except ValueError:
        return np.fromiter(value, dtype=object)


def read_only(array: _Array) -> _Array:
    """Returns a copy that cannot be written to, for facts that many readers share."""
    copy = array.copy()
    copy.setflags(write=False)
    return copy


def is_frozen(array: Any) -> bool:
    """Returns whether this is an array that nobody writes to: a `read_only` one, or its view."""
    while isinstance(array, np.ndarray) and not array.flags.owndata:
        array = array.base
    return isinstance(array, np.ndarray) and not array.flags.writeable
