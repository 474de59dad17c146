"""A likelihood that survives outliers, as weights on the samples.

A reward's residual r is measured against a prediction from other samples, whose variance is v.
Beyond 4.5 standard deviations, its noise variance grows by r^2 - 4.5^2 v. Its weight thus falls as
1 / r^2, as under Student's t, but ordinary rewards keep the weight 1.

Where arms come from a pool, an extreme reward may be its arm's true value, such as the rare hit of
a screen. It is then believed until the same sender's repeats of that arm contradict it, unless it
is absurdly low, or extremes lie on both sides, which is how noise looks.
"""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from baselines.fitted.fit import Fit
from baselines.gp.prior import Prior
from baselines.gp.samples import Samples
from coopenv import FloatArray

# In standard deviations.
_OUTLIER = 4.5
# Rounds of iteratively reweighted least squares.
_REWEIGHTINGS = 3
# So many consecutive samples show what is usual at a time.
_WINDOW = 11
# The median of a squared standard normal.
_MEDIAN_SQUARE = 0.455


class OutlierWeights:
    """Gives any sample its weight, by what a training set predicts of it.

    Args:
        training: the training set.
        prior: with no weights.
        pool: whether arms come from a finite pool.

    Attributes:
        found: whether the training set has an outlier.
    """

    def __init__(self, training: Samples, prior: Prior, *, pool: bool) -> None:
        self._training = training
        self._prior = prior
        noise = prior.noise(training)

        # At first each reward is predicted by their median, so that no outlier hides another.
        median = np.median(training.y)
        residuals = training.y - median
        variances = prior.variance(training) + noise
        self._set_limits(residuals**2 / variances)
        extremes = residuals[residuals**2 > self._limits * variances]
        rarer_side = min(np.sum(extremes > 0), np.sum(extremes < 0))
        self._may_be_true = pool and rarer_side <= len(extremes) / 4
        self._absurdly_low = median - 2 * np.sqrt(np.median(self._limits * variances))
        weights = self._weights(training, residuals, variances)

        # Then each is predicted by the others, with their weights: leave-one-out cross-validation.
        for _ in range(_REWEIGHTINGS):
            fit = Fit(replace(training, weight=training.weight * weights), prior)
            left_out = 1 / np.diagonal(fit.precision)
            residuals = fit.alpha * left_out
            variances = np.maximum(left_out - fit.noise, 0.0) + noise
            self._set_limits(residuals**2 / variances)
            last, weights = weights, self._weights(training, residuals, variances)
            if np.allclose(weights, last, rtol=0.3):
                break
        self._fit = fit
        self.found = bool(last.min() < 0.5)

    def __call__(self, samples: Samples) -> FloatArray:
        k = self._prior.cross_covariance(samples, self._training)
        residuals = samples.y - k @ self._fit.alpha
        variances = self._prior.variance(samples) - np.vecdot(k @ self._fit.precision, k)
        variances = np.maximum(variances, 0.0) + self._prior.noise(samples)
        return self._weights(samples, residuals, variances)

    def _set_limits(self, squares: FloatArray) -> None:
        """Sets the r^2 / v at which outliers begin, around each sample of the training set.

        Outliers are rare. A wrong prior or a change point makes many large residuals, so the limit
        rises with their median, overall or at that time, and leaves them for the fit to explain.
        """
        overall = np.sort(squares)[(len(squares) - 1) // 2]
        windows = sliding_window_view(np.pad(squares, _WINDOW // 2, mode="reflect"), _WINDOW)
        usual = np.maximum(overall, np.median(windows, axis=1))
        self._limits = _OUTLIER**2 * np.maximum(usual / _MEDIAN_SQUARE, 1.0)

    def _weights(
        self, samples: Samples, residuals: FloatArray, variances: FloatArray
    ) -> FloatArray:
        noise = self._prior.noise(samples)
        limits = np.interp(samples.round, self._training.round, self._limits)
        excess = np.maximum(residuals**2 - limits * variances, 0.0)
        if self._may_be_true:
            for i in np.flatnonzero((excess > 0) & (samples.y > self._absurdly_low)):
                from_repeats = samples.y[i] - self._median_of_repeats(samples[i])
                if from_repeats**2 <= limits[i] * noise[i]:
                    excess[i] = 0.0
        return np.asarray(noise / (noise + excess))

    def _median_of_repeats(self, sample: Samples) -> float:
        """Returns its sender's median reward at its arm, or its own if there is no repeat."""
        training = self._training
        repeats = (training.x == sample.x).all(axis=1) & (training.sender == sample.sender)
        return float(np.median(training.y[repeats] if repeats.any() else sample.y))
