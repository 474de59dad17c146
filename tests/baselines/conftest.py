import pytest

from baselines.gp import posterior, sharing
from baselines.gp.solvers import Cholesky, WeightSpace

# For each solver: its class and method, and how few features make weight space, and a stack, its
# choice whatever the number of samples.
SOLVERS = {
    "cholesky": (Cholesky, "update", 0, 0),
    "weight-space": (WeightSpace, "update", 10**6, 0),
    "stack": (sharing.Stack, "predict", 10**6, 10**6),
}


@pytest.fixture(params=SOLVERS)
def solver(request, monkeypatch):
    """Makes one solver the choice wherever it is exact. The test must then use it."""
    kind, name, for_weight_space, for_a_stack = SOLVERS[request.param]
    method, calls = getattr(kind, name), []

    def recording(*args):
        calls.append(name)
        return method(*args)

    monkeypatch.setattr(kind, name, recording)
    monkeypatch.setattr(posterior, "SAMPLES_A_FEATURE", 10**9)
    monkeypatch.setattr(posterior, "FEW_FEATURES", for_weight_space)
    monkeypatch.setattr(sharing, "FEW_FEATURES", for_a_stack)
    yield request.param
    assert calls
