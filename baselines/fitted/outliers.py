"""A likelihood that survives outliers, as weights on the samples.

A reward's residual r is measured against a prediction from other samples, whose variance is v.
Beyond 4.5 standard deviations, its noise variance grows by r^2 - 4.5^2 v. Its weight thus falls as
1 / r^2, as under Student's t, but ordinary rewards keep the weight 1.

Where arms come from a pool, an extreme reward may be its arm's true value, such as the rare hit of
a screen. It is then believed until the same sender's repeats of that arm contradict it, unless
extremes lie on both sides, which is how noise looks.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from baselines.fitted.fit import Fit
from baselines.fitted.kernels import arm_keys
from baselines.gp.prior import Prior
from baselines.gp.samples import Samples
from coopenv import BoolArray, FloatArray, IndexArray

_OUTLIER = 4.5
# So many consecutive samples show what is usual at a time.
_WINDOW = 11
# The median of a squared standard normal.
_MEDIAN_SQUARE = 0.455


class Outliers:
    """Gives any sample its weight, by what the reference samples predict of it.

    Args:
        reference: a training subset.
        prior: with no weights.
        pool: whether arms come from a finite pool.

    Attributes:
        found: whether any of the reference samples is an outlier.
    """

    def __init__(self, reference: Samples, prior: Prior, *, pool: bool) -> None:
        self._prior, rows, noise = prior, prior.positions(reference), prior.noise(reference)
        self._rounds, self._by_sender = reference.round, np.ones(len(prior.senders))
        self._by_time: FloatArray = np.ones(len(reference))
        # At first each reward is predicted by their median, so that no outlier hides another.
        errors = reference.y - np.median(reference.y)
        variances = self._variance(reference) + noise
        variances *= _typical(errors**2 / variances)
        extreme = errors[errors**2 > _OUTLIER**2 * variances]
        self._spares = pool and min((extreme > 0).sum(), (extreme < 0).sum()) <= len(extreme) / 4
        self._floor = np.median(reference.y) - 2 * _OUTLIER * np.sqrt(variances.max())
        self._cells, self._rewards = _cells(reference), reference.y
        weights = self._weights(reference, errors, variances)
        for _ in range(3):  # Then each is predicted by the others, with their weights.
            self._fit = fit = Fit(replace(reference, weight=reference.weight * weights), prior)
            if weights.min() == 1 and np.abs(fit.innovations).max() < _OUTLIER / 1.5:
                break  # Nothing is near to being an outlier, so the costly inverse is not needed.
            left_out = 1 / np.diagonal(fit.precision)
            errors, variances = fit.alpha * left_out, np.maximum(left_out - fit.noise, 0) + noise
            self._measure(errors**2 / variances, rows)
            last, weights = weights, self._weights(reference, errors, variances)
            if np.allclose(weights, last, rtol=0.3):
                break
        self.found = bool((fit.samples.weight < reference.weight / 2).any())

    def __call__(self, samples: Samples) -> FloatArray:
        fit, prior = self._fit, self._prior
        k = prior.cross_covariance(samples, fit.samples)
        left = np.maximum(self._variance(samples) - np.vecdot(k @ fit.precision, k), 0.0)
        return self._weights(samples, samples.y - k @ fit.alpha, left + prior.noise(samples))

    def _measure(self, squares: FloatArray, rows: IndexArray) -> None:
        """Finds the usual size of a residual: overall, for each sender and around each round.

        Outliers are rare. A wrong prior, a noisy sender, a liar or a change point makes many large
        residuals, and those are left for the fit to explain.
        """
        self._by_sender[:] = usual = _typical(squares)
        for u in np.unique(rows[squares > _OUTLIER**2 * usual]):
            if len(own := squares[rows == u]) > 2:
                self._by_sender[u] = max(usual, _typical(own))
        if len(squares) > _WINDOW:
            self._by_time = median_filter(squares, _WINDOW) / _MEDIAN_SQUARE

    def _variance(self, samples: Samples) -> FloatArray:
        prior, rows = self._prior, self._prior.positions(samples)
        variance: FloatArray = prior.kernel.diagonal(samples.x) * prior.similarity[rows, rows]
        return variance if prior.intercepts is None else variance + prior.intercepts[rows, rows]

    def _weights(self, samples: Samples, errors: FloatArray, variances: FloatArray) -> FloatArray:
        by_time = np.interp(samples.round, self._rounds, self._by_time)
        limit = _OUTLIER**2 * np.maximum(self._by_sender[self._prior.positions(samples)], by_time)
        excess, noise = np.maximum(errors**2 - limit * variances, 0.0), self._prior.noise(samples)
        if self._spares and (far := excess > 0).any():
            excess[far] *= ~self._spared(samples[far], (limit * noise)[far])
        return np.asarray(noise / (noise + excess))

    def _spared(self, samples: Samples, tolerance: FloatArray) -> BoolArray:
        """Returns which rewards agree with any repeats of their arm, and are not absurdly low."""
        repeats = (self._rewards[self._cells == cell] for cell in _cells(samples))
        usual = [np.median(ys) if len(ys) else y for ys, y in zip(repeats, samples.y, strict=True)]
        return np.asarray(((samples.y - usual) ** 2 <= tolerance) & (samples.y > self._floor))


def _cells(samples: Samples) -> FloatArray:
    """Returns a number for each sample that is equal for one sender's repeats of an arm."""
    return arm_keys(np.column_stack([samples.x, samples.sender]))


def _typical(squares: FloatArray) -> float:
    """Returns the variance that the median of these squared residuals shows, or 1 if more."""
    return max(1.0, float(np.sort(squares)[(len(squares) - 1) // 2]) / _MEDIAN_SQUARE)
