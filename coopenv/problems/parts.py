"""Small parts that the built-in problems share."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from coopenv.arrays import IndexArray


def one_line(problem: Any, *details: object) -> str:
    """Returns a problem's repr: its class, its sizes, and the details that are not None."""
    agents = getattr(problem, "agents", None)
    parts = [] if agents is None else [f"{len(agents):,} agents"]
    parts.append(f"{problem.num_arms:,} arms of {problem.arm_dim:,} numbers")
    parts += [str(detail) for detail in details if detail is not None]
    return f"<{type(problem).__name__}: {', '.join(parts)}>"


def can_take(function: Callable[..., Any], count: int) -> bool:
    """Returns whether the function can be called with so many positional arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # Some compiled functions tell no signature.
        pass
    return True


def distinct_draws(sizes: IndexArray, count: int, rng: np.random.Generator) -> IndexArray:
    """Returns (len(sizes), count) indices: row v is a uniform ordered draw from range(sizes[v]).

    This is Floyd's sampling without replacement for all rows at once, then a shuffle. Its cost
    does not depend on the sizes.
    """
    chosen = np.empty((len(sizes), count), dtype=np.intp)
    for i in range(count):
        top = sizes - count + i
        draw = rng.integers(top + 1)
        chosen[:, i] = np.where((chosen[:, :i] == draw[:, None]).any(axis=1), top, draw)
    return rng.permuted(chosen, axis=1)
