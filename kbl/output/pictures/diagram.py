"""A diagram in kbl's style, and its serialisation to DOT."""

import html
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

lazy import wcwidth

from kbl.output.display_text import escape_control_characters

_FONT = "Helvetica,Arial,Liberation Sans,sans-serif"
_TEXT_COLOUR = "#1b2430"
_MUTED_COLOUR = "#566173"
_LINE_COLOUR = "#8792a2"
_WRAP_WIDTH = 56  # cells; a Chinese character takes two
_MAX_LINE_COUNT = 8  # of one wrapped text
_EDGES_PER_NODE = 4  # times `node_limit` is the edge limit: laying out a dense graph takes minutes
_BAR_WIDTH = 60  # points
_SPACER_ROW = '<tr><td height="14"></td></tr>'

type Colour = tuple[str, str]  # fill and outline
WHITE = ("#ffffff", _LINE_COLOUR)
GREY = ("#f3f5f8", "#66738a")
BLUE = ("#dbeafe", "#2f6fc4")
ORANGE = ("#ffe8cc", "#c9701a")
GREEN = ("#d8f3e3", "#27875a")
PURPLE = ("#eadffb", "#7b52c2")
RED = ("#fde0df", "#c63f3c")
TEAL = ("#d3f1f4", "#1c8794")
YELLOW = ("#fbf2c4", "#9c8410")
PINK = ("#fbdff0", "#b9478c")
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, RED, TEAL, YELLOW, PINK)


@dataclass(frozen=True)
class NodeStyle:
    shape: str = "box"
    colour: Colour = GREY
    style: str = "filled"


PLACEHOLDER_STYLE = NodeStyle("box", WHITE, "filled,dashed,rounded")  # for omitted nodes, and for no answer


@dataclass
class Diagram:
    """A directed graph. Nodes beyond `node_limit` are omitted with their edges, and the caption reports it."""

    title: str
    node_limit: int
    notes: list[str] = field(default_factory=list)
    direction: str = "TB"
    _node_ids: dict[Hashable, str] = field(default_factory=dict)
    _nodes: list[str] = field(default_factory=list)
    _edges: list[str] = field(default_factory=list)
    _rank_constraints: list[str] = field(default_factory=list)
    _panels: list[str] = field(default_factory=list)
    _omitted_keys: set[Hashable] = field(default_factory=set)

    def add_node(
        self,
        key: Hashable,
        style: NodeStyle,
        heading: str | list[str],
        details: Iterable[str] = (),
        bars: Mapping[str, float] = frozendict(),
    ) -> None:
        """Add a node, unless the limit is reached. `bars` are fractions, which are charted below its text."""
        if len(self._node_ids) >= self.node_limit:
            self._omitted_keys.add(key)
            return
        self._node_ids[key] = name = f"n{len(self._node_ids)}"
        fill, outline = style.colour
        margin = "0.06,0.04" if style.shape in ("ellipse", "circle", "square") else "0.16,0.08"
        label = _format_label(heading, details, footer=_format_bars(bars, outline) if bars else "")
        self._nodes.append(
            f'{name} [label={label}, shape={style.shape}, style="{style.style}", '
            f'fillcolor="{fill}", color="{outline}", margin="{margin}"]'
        )

    def add_edge(self, tail: Hashable, head: Hashable, label: str = "", dot_attributes: str = "") -> None:
        """Add an edge if both nodes are present. `dot_attributes` is not escaped, so it must not hold user text."""
        if tail in self._node_ids and head in self._node_ids:
            text = "<br/>".join(f" {line} " for line in _wrap_and_escape(label))
            attribute_list = ", ".join(filter(None, [text and f"label=<{text}>", dot_attributes]))
            self._edges.append(f"{self._node_ids[tail]} -> {self._node_ids[head]} [{attribute_list}]")

    def align_nodes(self, keys: Sequence[Hashable]) -> None:
        """Place the nodes with these `keys` on one rank."""
        self._rank_constraints.append(
            f"{{rank=same {' '.join(self._node_ids[key] for key in keys if key in self._node_ids)}}}"
        )

    def add_panel(self, keys: Iterable[Hashable], heading: str, details: Iterable[str] = ()) -> None:
        """Draw a frame with a caption around the nodes with these `keys`."""
        node_ids = " ".join(self._node_ids[key] for key in keys if key in self._node_ids)
        self._panels.append(
            f"subgraph cluster{len(self._panels)} {{label={_format_label(heading, details)} fontsize=12 "
            f'style=rounded color="{_LINE_COLOUR}" {node_ids}}}'
        )

    def to_dot(self) -> str:
        edges = self._edges[: self.node_limit * _EDGES_PER_NODE]
        notes = list(self.notes)
        if self._omitted_keys:
            notes.append(f"Cut to {len(self._node_ids):,} of {len(self._node_ids) + len(self._omitted_keys):,} nodes")
        if len(edges) < len(self._edges):
            notes.append(f"Cut to {len(edges):,} of {len(self._edges):,} edges")
        caption = _format_label(self.title, notes, width=2 * _WRAP_WIDTH, footer=_SPACER_ROW)
        lines = [
            f'graph [label={caption}, labelloc=t, fontname="{_FONT}", fontsize=16, '
            f'fontcolor="{_TEXT_COLOUR}", rankdir={self.direction}, pad=0.3, nodesep=0.25, ranksep=0.45]',
            f'node [fontname="{_FONT}", fontsize=12, fontcolor="{_TEXT_COLOUR}", penwidth=1.2, height=0.4]',
            f'edge [fontname="{_FONT}", fontsize=11, fontcolor="{_TEXT_COLOUR}", '
            f'color="{_LINE_COLOUR}", arrowsize=0.7]',
            *self._nodes,
            *edges,
            *self._rank_constraints,
            *self._panels,
        ]
        return "digraph kbl {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _format_label(heading: str | list[str], details: Iterable[str], width: int = _WRAP_WIDTH, footer: str = "") -> str:
    detail_font = f'<font point-size="10" color="{_MUTED_COLOUR}">'
    headings = [heading] if isinstance(heading, str) else heading
    rows = [f"<b>{line}</b>" for text in headings for line in _wrap_and_escape(text, width)]
    rows += [f"{detail_font}{line}</font>" for detail in details for line in _wrap_and_escape(detail, width)]
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows or [" "])
    return f'<<table border="0" cellspacing="0" cellpadding="1">{cells}{footer}</table>>'


def _format_bars(bars: Mapping[str, float], colour: str) -> str:
    """Return a row of a label, with a line of text, a bar and a percentage for each of `bars`."""
    rows = []
    for text, fraction in bars.items():
        filled_width = round(fraction * _BAR_WIDTH)
        segments = "".join(
            f'<td width="{width}" height="8" fixedsize="true" bgcolor="{fill}"></td>'
            for width, fill in ((filled_width, colour), (_BAR_WIDTH - filled_width, WHITE[0]))
            if width
        )
        caption, percentage = (
            f'<td align="right"><font point-size="10">{"<br/>".join(_wrap_and_escape(cell)) or " "}</font></td>'
            for cell in (text, f"{fraction:.1%}")
        )
        bar = f'<table border="0" cellspacing="0" cellpadding="0"><tr>{segments}</tr></table>'
        rows.append(f"<tr>{caption}<td>{bar}</td>{percentage}</tr>")
    return f'<tr><td><table border="0" cellspacing="0" cellpadding="2">{"".join(rows)}</table></td></tr>'


def _wrap_and_escape(text: str, width: int = _WRAP_WIDTH) -> list[str]:
    r"""Return the lines of `text`, escaped for an HTML-like label, in which Graphviz would still expand `\N`."""
    lines = wcwidth.wrap(
        escape_control_characters(text), width, max_lines=_MAX_LINE_COUNT, placeholder=" …", break_on_hyphens=False
    )
    return [html.escape(line, quote=False).replace("\\", "\\\\") for line in lines]
