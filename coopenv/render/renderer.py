"""The three render modes."""

import warnings
from functools import cached_property
from typing import Any

from coopenv.arrays import FloatArray
from coopenv.network.neighbourhoods import Network
from coopenv.render.frame import Frame
from coopenv.render.traffic import TrafficMeter
from coopenv.run import Run

FRAMES_PER_SECOND = 8


class Renderer:
    """Shows the network, each agent's regret and the messages in flight."""

    def __init__(self, network: Network, mode: str, reach: int) -> None:
        self._network = network
        self._mode = mode
        self._meter = TrafficMeter(network, reach)
        self._window: _Window | None = None

    def render(self, run: Run) -> Any:
        """Returns text for "ansi" and pixels for "rgb_array"; shows the frame for "human"."""
        frame = Frame(
            network=self._network,
            rounds=run.log.rounds,
            horizon=run.briefing.horizon,
            regret=run.log["regret"].sum(axis=0),
            traffic=self._meter.read(run),
            lies=run.lies,
            asleep=run.log.lacked("awake"),
        )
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
