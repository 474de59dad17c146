"""The three render modes."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from coopenv.arrays import FloatArray, IndexArray
from coopenv.network.channels import Routes
from coopenv.network.links import LastHops, count_candidates, last_hops, link_ends
from coopenv.network.neighbourhoods import Network
from coopenv.render.frame import Frame
from coopenv.run import Run

FRAMES_PER_SECOND = 8
# Past this many hops, following each one costs more than a picture is worth.
_MAX_HOPS_FOLLOWED = 1_000_000


class Renderer:
    """Shows the network, each agent's regret and messages that go up to `reach` hops."""

    def __init__(self, network: Network, mode: str, reach: int) -> None:
        self._network = network
        self._mode = mode
        self._reach = reach
        self._window: _Window | None = None

    def render(self, run: Run) -> Any:
        """Returns text for "ansi" and pixels for "rgb_array"; shows the frame for "human"."""
        frame = self.frame(run)
        if self._mode == "ansi":
            return frame.text()
        from coopenv.render import picture

        if self._mode == "rgb_array":
            return picture.pixels(frame, self._points)
        self._window = self._window or _Window()
        if self._window.figure is None:
            print(frame.text(), end="\n\n")
        elif self._window.is_open():
            picture.draw(self._window.figure, frame, self._points)
            self._window.refresh()
        return None

    def frame(self, run: Run) -> Frame:
        """Returns what there is to show of the run. The server's packets load no link."""
        ends = link_ends(self._network)
        listeners = Routes.of(self._network, server=True).listener
        fates = (run.exchanges or run.delivery).fates()
        links = None if run.carrier is None else run.carrier.links

        def by_listener(counts: IndexArray) -> IndexArray:
            totals = np.bincount(listeners[: len(counts)], counts)
            return totals[: self._network.num_agents].astype(np.intp)

        load = None
        if (hops := self._hops) is not None:
            crossed = fates.kept[hops.after] * (1 if links is None else links.crossed)
            backwards = listeners[hops.before] > listeners[hops.after]
            load = np.zeros((len(ends), 2), dtype=np.intp)
            np.add.at(load, (hops.link, backwards.astype(np.intp)), crossed)
        return Frame(
            network=self._network,
            rounds=run.log.rounds,
            horizon=run.briefing.horizon,
            regret=run.log["regret"].sum(axis=0),
            lies=run.lies,
            asleep=np.logical_not(run.log["awake"][-1:].all(axis=0)),
            silent=np.logical_not(run.log["sent"][-1:].all(axis=0)),
            arrived=by_listener(fates.arrived),
            lost=by_listener(fates.lost),
            in_flight=by_listener(fates.in_flight),
            ends=ends,
            down=np.zeros(len(ends), dtype=bool) if links is None else ~links.up,
            load=load,
        )

    def close(self) -> None:
        """Closes the window, if there is one."""
        if self._window is not None:
            self._window.close()
        self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}  # A copy opens a window of its own.

    @cached_property
    def _points(self) -> FloatArray:
        return self._network.positions()

    @cached_property
    def _hops(self) -> LastHops | None:
        too_many = count_candidates(self._network, self._reach) > _MAX_HOPS_FOLLOWED
        return None if too_many else last_hops(self._network, self._reach)


class _Window:
    """A pyplot window. `figure` is None where there is no display."""

    def __init__(self) -> None:
        from matplotlib import pyplot

        from coopenv.render.picture import DPI, INCHES

        self._pyplot = pyplot
        self.figure: Any = pyplot.figure(figsize=INCHES, dpi=DPI)
        if self.figure.canvas.required_interactive_framework is None:
            self.close()
            warnings.warn(
                "matplotlib cannot open a window here, so frames are printed as text; "
                "render_mode='rgb_array' gives pictures anywhere",
                stacklevel=4,
            )
        else:
            self.figure.show()

    def is_open(self) -> bool:
        """Returns False once the viewer has closed it, after which play goes on unseen."""
        return bool(self._pyplot.fignum_exists(self.figure.number))

    def refresh(self) -> None:
        self.figure.canvas.draw_idle()
        self.figure.canvas.start_event_loop(1 / FRAMES_PER_SECOND)

    def close(self) -> None:
        if self.figure is not None:
            self._pyplot.close(self.figure)
        self.figure = None
