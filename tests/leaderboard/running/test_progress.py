from types import SimpleNamespace

import pytest
import rich.console

from leaderboard.running import progress


@pytest.mark.parametrize("notebook", [False, True])
def test_the_time_left_follows_the_pace_of_the_finished_runs(notebook, monkeypatch, capsys):
    monkeypatch.setattr(rich.console, "_is_jupyter", lambda: notebook)
    monkeypatch.setattr(
        progress, "time", SimpleNamespace(monotonic=iter([0, 1, 120, 121]).__next__)
    )
    costs = {"a": 4, "b": 4, "c": 2}
    jobs = [SimpleNamespace(key=k, scenario=SimpleNamespace(size=costs[k])) for k in costs]
    shown = progress.Progress(jobs)
    for job, status in zip(jobs, ["failed", "ok", "ok"], strict=True):
        shown.add(job, status)
    lines = [line.strip() for line in capsys.readouterr().err.strip().splitlines()]
    assert lines == [
        *["1/3 runs (1 failed) in 0:00:01"] * notebook,  # A log is spared a line so soon.
        "2/3 runs (1 failed) in 0:02:00, about 0:01:00 left",
        "3/3 runs (1 failed) in 0:02:01",
    ]
