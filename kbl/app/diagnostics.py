"""Rendering of the library's warnings and log records on standard error, with command-line flags."""

import logging
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from kbl.app.terminal import print_problems
from kbl.support.diagnostics import LOGGER, PROGRESS_LOGGER, KblWarning
from kbl.support.errors import Problem

_STATUS_DELAY_SECONDS = 0.7  # shorter work shows no progress bar, and does not import rich

# The parameters of the Python API whose flag is not `--` and the parameter's own name.
_FLAGS = {"result": "--with", "results": "--with", "learner": "--with", "as_class": "--as", "item_limit": "--all"}


def format_flag(name: str, value: object) -> str:
    """Return the command-line spelling of the Python parameter `name`, with `value` if that is text."""
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    return f"{flag} {value}" if isinstance(value, str) else flag


class TerminalHandler(logging.Handler):
    """Prints log records as notes, and shows progress records in a progress bar if standard error is a terminal."""

    def __init__(self) -> None:
        super().__init__()
        self._status = ""
        self._completed: float = 0
        self._total: float | None = None
        self._bar: Any = None
        self._timer: threading.Timer | None = None
        self._bar_lock = threading.RLock()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != PROGRESS_LOGGER.name:
            self.print_problem(Problem(record.getMessage(), severity="note"))
        elif sys.stderr.isatty():
            self._set_status(record.getMessage(), getattr(record, "completed", 0), getattr(record, "total", None))

    def print_problem(self, problem: Problem) -> None:
        with self._bar_lock:
            if self._bar:
                self._bar.stop()
            print_problems([problem])
            if self._bar:
                self._bar.start()

    def close(self) -> None:
        self._set_status("", 0, None)
        super().close()

    def _set_status(self, status: str, completed: float, total: float | None) -> None:
        """Update the bar. An empty `status` removes it, and a `total` of None makes it indeterminate."""
        with self._bar_lock:
            self._status = status
            self._completed = completed
            self._total = total
            if not status:
                self._remove_bar()
            elif self._bar:
                self._update_bar()
            elif self._timer is None:
                self._timer = threading.Timer(_STATUS_DELAY_SECONDS, self._show_bar)
                self._timer.daemon = True
                self._timer.start()

    def _show_bar(self) -> None:
        with self._bar_lock:
            if not self._status or self._bar:
                return
            columns = TimeElapsedColumn(), BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
            self._bar = Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._bar.add_task("")
            self._bar.tasks[0].start_time -= _STATUS_DELAY_SECONDS
            self._update_bar()
            self._bar.start()

    def _update_bar(self) -> None:
        task = self._bar.tasks[0]
        task.description = self._status
        task.completed = self._completed
        task.total = self._total

    def _remove_bar(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._bar:
            self._bar.stop()
        self._timer = self._bar = None


@contextmanager
def render_diagnostics() -> Iterator[None]:
    """Print the warnings and log records of the block on standard error, in place of any outer handlers."""
    handler = TerminalHandler()
    show_other_warning = warnings.showwarning

    def show_warning(message: Warning | str, *arguments: Any, **options: Any) -> None:
        if isinstance(message, KblWarning):
            handler.print_problem(message.problem)
        else:
            show_other_warning(message, *arguments, **options)

    outer_handlers, outer_level, outer_propagate = LOGGER.handlers, LOGGER.level, LOGGER.propagate
    LOGGER.handlers = [handler]
    LOGGER.propagate = False
    LOGGER.setLevel(logging.DEBUG if sys.stderr.isatty() else logging.INFO)
    try:
        with warnings.catch_warnings(action="always", category=KblWarning):
            warnings.showwarning = show_warning
            yield
    finally:
        handler.close()
        LOGGER.handlers, LOGGER.propagate = outer_handlers, outer_propagate
        LOGGER.setLevel(outer_level)


@contextmanager
def hide_notes(prefix: str, is_relevant: Callable[[], bool]) -> Iterator[None]:
    """Drop the log records of the block whose message starts with `prefix`, unless `is_relevant` at that time."""

    def is_shown(record: logging.LogRecord) -> bool:
        return not record.getMessage().startswith(prefix) or is_relevant()

    LOGGER.addFilter(is_shown)
    try:
        yield
    finally:
        LOGGER.removeFilter(is_shown)
