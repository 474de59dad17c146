"""Agents see arms and rewards as float32. That must not hide what matters."""

from collections.abc import Sequence

import numpy as np

from coopenv.arrays import LARGEST_FLOAT32, FloatArray

# Numbers that differ by less than this share are one number, computed in two ways.
_FLOAT64_ERROR = 1e-14
# Rounding may move a number by this share of its range.
_HARMLESS_SHIFT = 0.05
# So many arms show whether float32 merges most of them.
_SAMPLE_SIZE = 256


def float32_arms(arms: FloatArray, names: Sequence[str] | None = None) -> FloatArray:
    """Returns finite (n, d) arms as float32, or raises a ValueError if that would blur them."""
    sizes = np.abs(arms).max(axis=0)
    if sizes.max() > LARGEST_FLOAT32:
        raise ValueError(
            f"An arm holds {sizes.max():g}, which is too large for float32; rescale it"
        )
    rounded = arms.astype(np.float32, order="C")
    ranges = np.ptp(arms, axis=0)
    ranges[ranges <= _FLOAT64_ERROR * sizes] = np.inf
    shifts = np.abs(rounded - arms).max(axis=0) / ranges
    sample = slice(None, None, len(arms) // _SAMPLE_SIZE + 1)
    before, after = (len({row.tobytes() for row in rows[sample]}) for rows in (arms, rounded))
    if shifts.max() > _HARMLESS_SHIFT or (shifts.any() and 2 * after < before):
        j = shifts.argmax()
        place = f"coordinate {j}" if names is None else f"the column {names[j]!r}"
        raise ValueError(
            f"Agents see arms as float32, which is too coarse near {sizes[j]:.3g} to keep them "
            f"apart in {place}. Subtract a typical value from it, or rescale it. If its values are "
            "meant to be equal, round them to float32 yourself."
        )
    return rounded


def check_float32_rewards(means: FloatArray, noise_scale: float) -> None:
    """Raises a ValueError if float32 hides an agent's best arm from a clearly worse one.

    Rounding is harmless where its steps are small beside the noise, which then averages it out.

    Args:
        means: each agent's arms', (M, K).
        noise_scale: in the same units.
    """
    best = means.max(axis=1, keepdims=True)
    gaps = best - means
    step = np.spacing(np.abs(best).astype(np.float32))
    swallowed = (gaps > _FLOAT64_ERROR * np.abs(best)) & (gaps < 2 * step)
    swallowed &= step > noise_scale / 2
    ranges = gaps.max(axis=1)
    swallowed &= gaps > _HARMLESS_SHIFT * ranges.min(where=ranges > 0, initial=np.inf)
    if swallowed.any():
        v, k = np.argwhere(swallowed)[0]
        raise ValueError(
            f"Agents see rewards as float32, whose steps of {step[v, 0]:.3g} near {best[v, 0]:.3g} "
            f"swallow a difference of {gaps[v, k]:.3g} between two arms of agent_{v}. Subtract a "
            "typical value from the rewards, or rescale them."
        )
