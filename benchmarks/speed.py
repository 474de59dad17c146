"""Measures speed and memory, each beside its peer in one process, on one BLAS thread.

    python -m benchmarks.speed [NAME ...]

It needs the `benchmarks` extra and an idle machine. The exit status is 1 if a target is missed.
"""

import argparse
import inspect
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

from threadpoolctl import threadpool_limits

from benchmarks import environment, federated, learner

BENCHMARKS = {
    "floor": learner.floor,
    "peers": learner.per_agent_peers,
    "linucb": learner.linucb,
    "step": environment.step,
    "stacked-step": environment.stacked_step,
    "many-agents": environment.many_agents,
    "thousands": environment.thousands,
    "all-options": environment.all_options,
    "many-arms": environment.many_arms,
    "long-runs": learner.long_runs,
    "learning": learner.learning,
    "fitted": learner.fitted,
    "refit": learner.refit,
    "thompson": learner.thompson,
    "packets": federated.packets,
    "gossip": federated.gossip,
    "arrivals": federated.arrivals,
    "hubs": learner.hubs,
    "large-clique": learner.large_clique,
    "large-exact": learner.large_exact,
    "large-features": learner.large_features,
}


def _run(name: str) -> bool:
    summary = (inspect.getdoc(BENCHMARKS[name]) or "").partition("\n")[0]
    print(f"{name}: {summary}", flush=True)
    with threadpool_limits(limits=1):
        return BENCHMARKS[name]()


def main() -> None:
    """Runs each benchmark in a new process, so that its peak memory is its own."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"unknown benchmark {unknown.pop()!r}; choose from {', '.join(BENCHMARKS)}")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as processes:
        sys.exit(0 if all(list(processes.map(_run, names))) else 1)


if __name__ == "__main__":
    main()
