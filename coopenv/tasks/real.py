"""The tasks on real data. `data/README.md` gives the sources, and the reasons for the settings."""

from importlib import resources
from typing import Any

import networkx as nx
import numpy as np
from scipy.spatial.distance import cdist

from coopenv.io.names import fold, natural_order
from coopenv.kernels import RBF

_GROWTH_YEARS, _NEAREST_STATES = 5, 8


def graph(name: str) -> nx.Graph:
    """Reads a stored graph with named nodes: a line for each node, and then one for each edge."""
    text = (resources.files("coopenv.tasks") / "data" / f"{name}.edges").read_text("utf-8")
    return nx.parse_adjlist(text.splitlines(), delimiter="\t")


def reactions_table() -> dict[str, Any]:
    """Returns TableProblem's arguments for the measured yields, in per cent."""
    return {
        "frame": _frame("reactions"),
        "agent": "lab",
        "reward": "yield",
        "features": ["ligand", "base", "additive"],
        "contexts": _frame("reactions-labs"),
        "context_features": ["halogen", "ring"],
        "num_arms": 8,
        "noise": 5.0,
        "action_kernel": RBF(2.0),
        "context_kernel": RBF(2.0),
        "prior_mean": 33.0,
        "prior_scale": 27.0,
    }


def geant_table() -> dict[str, Any]:
    """Returns TableProblem's arguments for the paths from routers to server sites, in km."""
    routers = _frame("geant-routers")
    paths = _frame("geant").join(routers.set_index("router"), on="site")
    return {
        "frame": paths.assign(reward=-paths["km"]),
        "agent": "router",
        "reward": "reward",
        "features": ["east", "north"],
        "contexts": routers,
        "scale": False,
        "num_arms": 8,
        "noise": 200.0,
        "action_kernel": RBF(1000.0),
        "context_kernel": RBF(1000.0),
        "prior_mean": -2000.0,
        "prior_scale": 1000.0,
    }


def flights_table() -> dict[str, Any]:
    """Returns TableProblem's arguments for the measured on-time rates."""
    counts = _frame("flights")
    return {
        "frame": counts.assign(rate=counts["on_time"] / counts["flights"]),
        "agent": "destination",
        "reward": "rate",
        "features": ["origin", "carrier", "slot", "month"],
        "categorical": ["slot", "month"],
        "contexts": _frame("flights-destinations"),
        "scale": False,
        "num_arms": 8,
        "noise": "bernoulli",
        "action_kernel": RBF(2.0),
        "context_kernel": RBF(1500.0),
        "prior_mean": 0.74,
        "prior_scale": 0.16,
    }


def backbone_contexts() -> dict[str, Any]:
    """Returns KernelProblem's contexts: the routers' positions in km, in the graph's order."""
    return {"contexts": _frame("backbone-routers")[["east", "north"]].to_numpy()}


def tuning_table() -> dict[str, Any]:
    """Returns TableProblem's arguments for the accuracies of 219 models on 411 data sets."""
    import pandas as pd

    errors = _frame("tuning").melt("data_set", var_name="model", value_name="error")
    arms = _frame("tuning-arms").set_index("model")
    logs = np.log(_frame("tuning-data-sets").set_index("data_set"))
    frame = pd.DataFrame({"data_set": errors["data_set"], "accuracy": 1 - errors["error"] / 1e4})
    return {
        "frame": frame.join(arms.loc[errors["model"]].reset_index(drop=True)),
        "agent": "data_set",
        "reward": "accuracy",
        "features": sorted(arms.columns, key=lambda name: natural_order(fold(name))),
        "contexts": ((logs - logs.mean()) / logs.std(ddof=0)).reset_index(),
        "scale": False,
        "num_arms": 8,
        "noise": 0.02,
    }


def income_table() -> dict[str, Any]:
    """Returns TableProblem's arguments for the growth in income of each state's nearest states."""
    import pandas as pd

    states = _frame("income-states").set_index("state")
    logs = np.log(_frame("income").set_index("year")[states.index])
    growth = (100 * logs.diff(_GROWTH_YEARS) / _GROWTH_YEARS).dropna()
    growth = growth.sub(growth.mean(axis=1), axis=0)
    nearest = np.argsort(cdist(states, states), axis=1, kind="stable")[:, :_NEAREST_STATES].ravel()
    arms = states.iloc[nearest]
    frame = {
        "year": np.repeat(growth.index, len(arms)),
        "state": np.tile(np.repeat(states.index, _NEAREST_STATES), len(growth)),
        "east": np.tile(arms["east"], len(growth)),
        "north": np.tile(arms["north"], len(growth)),
        "growth": growth.to_numpy()[:, nearest].ravel(),
    }
    return {
        "frame": pd.DataFrame(frame),
        "agent": "state",
        "reward": "growth",
        "features": ["east", "north"],
        "time": "year",
        "contexts": _all_alike(states.index),
        "scale": False,
        "action_kernel": RBF(500.0),
    }


def loans_table() -> dict[str, Any]:
    """Returns TableProblem's arguments for the loans, whose reward is 1 if they were good."""
    loans = _frame("loans")
    loans["log_income"] = np.log1p(loans.pop("annual_inc"))  # Two borrowers state no income.
    return {
        "frame": loans,
        "agent": "state",
        "reward": "good",
        "features": list(loans.columns.drop(["state", "good"])),
        "contexts": _all_alike(loans["state"].unique()),
        "noise": "bernoulli",
    }


def houses_table() -> dict[str, Any]:
    """Returns TableProblem's arguments for the logarithms of the houses' prices."""
    houses = _frame("houses")
    for name in ("lot_area", "sale_price"):
        houses[f"log_{name}"] = np.log(houses.pop(name))
    return {
        "frame": houses,
        "agent": "neighbourhood",
        "reward": "log_sale_price",
        "features": list(houses.columns.drop(["neighbourhood", "log_sale_price"])),
        "contexts": _frame("houses-neighbourhoods"),
        "noise": 0.08,
    }


def _all_alike(states: Any) -> dict[str, Any]:
    """Returns one context for all states, so that K_z is 1."""
    return {"state": list(states), "z": np.zeros(len(states))}


def _frame(name: str) -> Any:
    import pandas as pd

    with (resources.files("coopenv.tasks") / "data" / f"{name}.csv").open("rb") as file:
        # Some versions of pandas' own parser are off in the last bit; Python's never is.
        fractions = dict.fromkeys(["yield", "km", "int_rate", "revol_util"], float)
        return pd.read_csv(file, keep_default_na=False, converters=fractions)
