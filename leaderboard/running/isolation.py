"""Calling a function in a new process, which leaves no state and no process behind."""

import faulthandler
import gc
import io
import math
import multiprocessing
import os
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

_POLL_SECONDS = 0.1
# A process ends itself at the timeout, with a traceback. This much later it is killed.
_GRACE_SECONDS = 2


@dataclass
class Failure(Exception):
    """The function raised, passed the timeout or ended its process.

    Attributes:
        reason: the traceback, or how the process ended.
        shortage: the message of its MemoryError, if it raised one.
    """

    reason: str
    shortage: str | None = None


def isolated(
    function: Callable[[], Any], *, start_method: str, timeout: float | None, scratch: Path
) -> Any:
    """Returns the function's result, or raises a Failure.

    The process leads a process group. While it lives it has the file PID.faults in `scratch`.
    """
    context: Any = multiprocessing.get_context(start_method)
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_main, args=(function, writer, scratch, timeout))
    gc.freeze()  # A fork's collections then leave the inherited pages alone.
    process.start()
    writer.close()
    faults = scratch / f"{process.pid}.faults"
    is_late = False
    try:
        with suppress(EOFError):
            reader.recv()  # The clock starts now, since spawning may take long.
            deadline = time.monotonic() + (timeout or math.inf) + _GRACE_SECONDS
            # The run's own children may hold the pipe open, so its death need not close that.
            while not reader.poll(_POLL_SECONDS) and process.is_alive() and not is_late:
                is_late = time.monotonic() > deadline
            if reader.poll():
                result = reader.recv()
                if isinstance(result, Failure):
                    raise result
                return result
        process.join(0 if is_late else _POLL_SECONDS)
        trace = faults.read_text(errors="replace").strip() if faults.exists() else ""
    finally:
        reader.close()
        _kill_group(process.pid)
        process.kill()
        process.join()
        faults.unlink(missing_ok=True)
    if is_late or trace.startswith("Timeout"):
        cause = f"passed the timeout of {timeout:g} s"
    elif process.exitcode < 0:
        cause = f"was killed by signal {-process.exitcode} ({signal.strsignal(-process.exitcode)})"
    else:
        cause = f"ended its process, with exit status {process.exitcode}"
    raise Failure(f"{trace}\nThe run {cause}".strip())


def end_all(scratch: Path) -> None:
    """Ends the process groups that have a file in `scratch`, and removes that folder."""
    with suppress(FileNotFoundError):
        for faults in scratch.glob("*.faults"):
            _kill_group(int(faults.stem))
    shutil.rmtree(scratch, ignore_errors=True)


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _main(
    function: Callable[[], Any], writer: Connection, scratch: Path, timeout: float | None
) -> None:
    if sys.platform != "win32":
        os.setpgrp()
    # The user's code gets the platform's own way of starting processes.
    multiprocessing.set_start_method(None, force=True)
    faults = (scratch / f"{os.getpid()}.faults").open("w")
    faulthandler.enable(faults)
    if timeout is not None:  # This timer fires even in compiled code that holds the GIL.
        faulthandler.dump_traceback_later(timeout, file=faults, exit=True)
    writer.send("started")
    try:
        result = function()
    except BaseException as error:  # A policy's sys.exit is a failure like any other.
        shortage = str(error) if isinstance(error, MemoryError) else None
        result = Failure(traceback.format_exc().strip(), shortage)
    _flush_open_files()
    writer.send(result)


def _flush_open_files() -> None:
    """Writes out the logs that a policy left open, since its process ends with no clean-up."""
    opened = [f for f in gc.get_objects() if type(f) in (io.TextIOWrapper, io.BufferedWriter)]
    for file in sys.stdout, sys.stderr, *opened:
        with suppress(OSError, ValueError):
            file.flush()
