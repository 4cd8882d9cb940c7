"""The hook through which values display themselves in Jupyter. The renderer is registered from a higher layer."""

from collections.abc import Callable
from typing import Any, ClassVar


class HtmlDisplay:
    """A mixin for values that have an HTML representation."""

    _renderer: ClassVar[Callable[[Any], str] | None] = None

    @staticmethod
    def register_renderer(renderer: Callable[[Any], str]) -> None:
        HtmlDisplay._renderer = renderer

    def _repr_html_(self) -> str | None:
        return HtmlDisplay._renderer(self) if HtmlDisplay._renderer else None
