"""Definition and lookup of verbs: the subcommands that the command line and the REPL share."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import click

from kbl.app import verbs
from kbl.app.exit_status import SUCCESS
lazy from kbl.learners.base import Learner
lazy from kbl.learners.registry import get_installed_learners, load_learner_class

SHORT_HELP_MAX_LENGTH = 200  # longer than the first sentence of any command's help


@dataclass(frozen=True)
class Reply:
    """The output of a verb. `get_data` is called under `--json`, and `get_text` otherwise."""

    get_text: Callable[[], str] = str
    get_data: Callable[[], Any] | None = None
    status: int = SUCCESS
    is_source_code: bool = False  # the text is in the kbl language, and is highlighted on a terminal
    # For output that may not fit in memory: given whether it is JSON, it yields the text in pieces instead.
    iter_pieces: Callable[[bool], Iterable[str]] | None = None


class Verb(click.Command):
    """A command whose callback returns a `Reply` or None.

    The callback's first argument is the workbench, unless `needs` is "nothing". If `needs` is "problems", errors in the
    sources do not raise. `can_stream` returns whether, given the command's options, its tables can stay on disk.
    """

    def __init__(
        self,
        *args: Any,
        needs: Literal["knowledge", "problems", "nothing"] = "knowledge",
        supports_json: bool = True,
        are_sources_optional: bool = False,
        can_stream: Callable[[dict[str, Any]], bool] = lambda options: False,
        uses_target: bool = True,
        defaults_to_stored_results: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.needs = needs
        self.supports_json = supports_json
        self.are_sources_optional = are_sources_optional
        self.can_stream = can_stream
        self.uses_target = uses_target
        self.defaults_to_stored_results = defaults_to_stored_results


def define_verb(name: str, **settings: Any) -> Callable[[Callable[..., Reply | None]], Verb]:
    """Return the decorator that defines the `command` of the module `kbl.app.verbs.<name>`."""
    return click.command(name, cls=Verb, **settings)


def find_learner_class(choice: str) -> type[Learner] | None:
    """Return the installed learner that a value of `--with` names, if there is one."""
    name = choice.partition(":")[0].rpartition("=")[2]
    return load_learner_class(name) if name in get_installed_learners() else None


def list_verb_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(verbs.__path__)]


def find_verb(name: str) -> Verb | None:
    return importlib.import_module(f"{verbs.__name__}.{name}").command if name in list_verb_names() else None
