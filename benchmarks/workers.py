"""Times the `coopenv` command: two workers against one, the suite, and 200 tiny runs.

    python benchmarks/workers.py
    python benchmarks/workers.py --only tiny

The first two need two idle cores. The tiny runs are set beside a plain loop over the same episodes,
to show what a run's own process costs. The exit status is 1 if a target is missed.
"""

import argparse
import json
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

import baselines
import coopenv

BASELINES = ("coop-kernel-ucb", "naive-averaging-ucb", "kernel-ucb")
LEAST_SPEED_UP = 1.7
MOST_SUITE_MINUTES = 15


def timed(*words: str) -> tuple[float, Any]:
    """Returns a command's wall time, start-up included, and its report. It reuses no run."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "leaderboard", *words, "--json"]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, cwd=out)
        seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, json.loads(done.stdout)


def two_against_one(seeds: int) -> bool:
    """Runs two baselines on clusters-v0 with each number of workers."""
    words = ["run", "clusters-v0", "--policy", "coop-kernel-ucb", "--policy", "kernel-ucb"]
    (one, alone), (two, together) = (
        timed(*words, "--seeds", str(seeds), "--workers", workers) for workers in "12"
    )
    regrets = [[row["regret_by_seed"] for row in report["results"]] for report in (alone, together)]
    same = regrets[0] == regrets[1]
    print(f"clusters-v0, 2 baselines, {seeds} seeds: one worker {one:.1f} s, two {two:.1f} s")
    print(f"  {one / two:.2f} times as fast (target: {LEAST_SPEED_UP}); same regrets: {same}")
    return same and one / two >= LEAST_SPEED_UP


def whole_suite(seeds: int) -> bool:
    """Runs the suite for each baseline, on two workers."""
    minutes = 0.0
    for policy in BASELINES:
        seconds, _ = timed("bench", policy, "--seeds", str(seeds), "--workers", "2")
        minutes += seconds / 60
        print(f"the suite, {seeds} seeds, {policy}: {seconds:.0f} s")
    print(f"  {minutes:.1f} minutes in all (target: under {MOST_SUITE_MINUTES} for 20 seeds)")
    return minutes < MOST_SUITE_MINUTES


def tiny_runs(seeds: int) -> bool:
    """Plays five rounds for each seed on one worker, and then in a loop in this process."""
    words = ["run", "clusters-v0", "--policy", "random", "--set", "max_cycles=5"]
    seconds, report = timed(*words, "--seeds", str(seeds), "--workers", "1")
    start = time.perf_counter()
    with threadpool_limits(1):
        env, policy = coopenv.make("clusters-v0", max_cycles=5), baselines.make("random")
        regrets = [coopenv.play(env, policy, seed).group_regret for seed in range(seeds)]
    looped = time.perf_counter() - start
    same = np.allclose(regrets, report["results"][0]["regret_by_seed"])
    print(f"{seeds} runs of five rounds: {seconds:.1f} s, and {looped:.1f} s in a plain loop")
    print(f"  {1000 * (seconds - looped) / seeds:.0f} ms more for each run; same regrets: {same}")
    return same


def main() -> None:
    """Runs the chosen measurements."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=["speed-up", "suite", "tiny"], help="one measurement")
    parser.add_argument("--seeds", type=int, help="in place of 80, 20 and 200")
    arguments = parser.parse_args()
    parts: dict[str, tuple[Callable[[int], bool], int]] = {
        "speed-up": (two_against_one, 80),
        "suite": (whole_suite, 20),
        "tiny": (tiny_runs, 200),
    }
    print(f"{platform.machine()}, {joblib.cpu_count()} cores, Python {platform.python_version()}")
    met = [
        measure(arguments.seeds or seeds)
        for name, (measure, seeds) in parts.items()
        if arguments.only in (None, name)
    ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
