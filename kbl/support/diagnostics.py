"""The diagnostics channel: warnings through `warnings`, notices and progress through `logging`.

The library configures no handler. The command line installs its own, and renders parameter names as its flags.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from kbl.support.errors import Problem

type ParameterFormatter = Callable[[str, object], str]

LOGGER = logging.getLogger("kbl")
PROGRESS_LOGGER = logging.getLogger("kbl.progress")

_PACKAGE_DIRECTORY = str(Path(__file__).parent.parent)

# Set while diagnostics are suppressed. The value is the event that cancels the suppressed work.
_cancel_event: ContextVar[threading.Event | None] = ContextVar("cancel_event", default=None)
_parameter_formatter: ContextVar[ParameterFormatter | None] = ContextVar("parameter_formatter", default=None)


class KblWarning(UserWarning):
    """A condition that may affect a result. `problem` has the message, position and hint."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return self.problem.format_message()


def warn(problem: Problem | str) -> None:
    """Emit a `KblWarning`, attributed to the nearest caller outside kbl. A string becomes a note."""
    if _cancel_event.get() is not None:
        return
    if isinstance(problem, str):
        problem = Problem(problem, severity="note")
    warnings.warn(KblWarning(problem), skip_file_prefixes=(_PACKAGE_DIRECTORY,))


def log_info(message: str) -> None:
    """Log a routine event, such as a file that was written, at level INFO."""
    if _cancel_event.get() is None:
        LOGGER.info(message)


def report_progress(status: str, completed: float = 0, total: float | None = None) -> None:
    """Log the current step of a long operation at level DEBUG. It is also a cancellation point.

    The record has the attributes `completed` and `total`. An empty `status` means that the operation has ended.
    """
    cancel_event = _cancel_event.get()
    if cancel_event is None:
        PROGRESS_LOGGER.debug(status, extra={"completed": completed, "total": total})
    elif cancel_event.is_set():
        raise CancelledError


@contextmanager
def suppress_diagnostics(cancel_event: threading.Event | None = None) -> Iterator[None]:
    """Emit nothing from this context. Once `cancel_event` is set, `report_progress` raises `CancelledError`."""
    with _cancel_event.set(cancel_event or threading.Event()):
        yield


def format_parameter(name: str, value: object = None) -> str:
    """Name a parameter of the Python API in a message, in the syntax of the interface that is in use.

    >>> format_parameter("force", True), format_parameter("target")
    ('force=True', 'target=')
    """
    if formatter := _parameter_formatter.get():
        return formatter(name, value)
    return f"{name}=" if value is None else f"{name}={value!r}"


@contextmanager
def use_parameter_formatter(formatter: ParameterFormatter) -> Iterator[None]:
    """Make `format_parameter` call `formatter(name, value)` in this context."""
    with _parameter_formatter.set(formatter):
        yield


def report_problems(problems: Iterable[Problem]) -> None:
    """Emit each of `problems`, none of which is an error: a routine one as a log record, any other as a warning."""
    for problem in problems:
        if problem.routine:
            log_info(problem.format_message())
        else:
            warn(problem)
