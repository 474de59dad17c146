"""What the keywords `fit_*` and `spread` stand for: a `refit` hook, and a way to score arms.

`fitter.py` is the hook, and says in what order the other files act. The words are those of
Rasmussen and Williams, "Gaussian Processes for Machine Learning", chapter 5.
"""

from baselines.fitted.batches import spread_scores
from baselines.fitted.fitter import Fitter

__all__ = ["Fitter", "spread_scores"]
