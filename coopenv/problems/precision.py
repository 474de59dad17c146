"""Agents see arms and rewards as float32. These warn where that would hide what matters."""

import warnings

import numpy as np

from coopenv.arrays import LARGEST_FLOAT32, FloatArray, IndexArray

# Numbers that differ by less than this share are one number, computed in two ways.
_FLOAT64_ERROR = 1e-14
# Rounding may move an arm by this share of a coordinate's range.
_HARMLESS_SHIFT = 0.01
# Among many random arms, this share may coincide by chance.
_CHANCE_MERGES = 1e-3


def float32_arms(arms: FloatArray) -> FloatArray:
    """Returns finite (n, d) arms as float32, with a warning if that blurs distinct ones."""
    largest = np.abs(arms).max()
    if largest > LARGEST_FLOAT32:
        raise ValueError(f"An arm holds {largest:g}, which is too large for float32; rescale it")
    rounded = arms.astype(np.float32, order="C")
    if np.array_equal(rounded, arms):
        return rounded
    blurred = _blurred(arms, rounded)
    if blurred.size:
        j = blurred[0]
        size = np.abs(rounded[:, j]).max()
        warnings.warn(
            f"Agents see arms as float32, whose steps of {np.spacing(size):.3g} near {size:.3g} "
            f"are too coarse to keep the arms apart in coordinate {j}. Subtract a typical value "
            "from that coordinate, or rescale it.",
            stacklevel=2,
        )
    return rounded


def _blurred(arms: FloatArray, rounded: FloatArray) -> IndexArray:
    """Returns the coordinates in which rounding merges arms, or shifts them far for their range."""
    negligible = _FLOAT64_ERROR * np.abs(arms)
    span = np.ptp(arms, axis=0)
    shifted = np.abs(rounded - arms).max(axis=0) > _HARMLESS_SHIFT * span
    blurred = shifted & (span > negligible.max(axis=0))

    rows = (rounded + 0).view(f"V{rounded[0].nbytes}").ravel()  # Adding 0 turns -0.0 into 0.0.
    _, first, twin = np.unique(rows, return_index=True, return_inverse=True)
    lost = np.abs(arms - arms[first[twin]]) > negligible
    if lost.any(axis=1).mean() > _CHANCE_MERGES:
        blurred |= lost.any(axis=0)
    return np.flatnonzero(blurred)


def warn_of_coarse_rewards(means: FloatArray, noise_scale: float) -> None:
    """Warns if float32 cannot tell some agent's best arm from another, given (M, K) means.

    Rounding is harmless where its steps are small beside the noise, which then averages it out.
    """
    best = means.max(axis=1, keepdims=True)
    gaps = best - means
    step = np.spacing(np.abs(best).astype(np.float32))
    swallowed = (gaps > _FLOAT64_ERROR * np.abs(best)) & (gaps < 2 * step)
    swallowed &= step > noise_scale / 2
    if swallowed.any():
        v, k = np.argwhere(swallowed)[0]
        warnings.warn(
            f"Agents see rewards as float32, whose steps of {step[v, 0]:.3g} near {best[v, 0]:.3g} "
            f"swallow a difference of {gaps[v, k]:.3g} between two arms of agent_{v}. Subtract a "
            "typical value from the rewards, or rescale them.",
            stacklevel=2,
        )
