"""Writing of the Bayesian Interchange Format, in the subset that other programs read."""

import re
from collections.abc import Iterable, Iterator
from itertools import count, product

from kbl.probability.network import Network
from kbl.support.diagnostics import warn

_SIGN_NAMES = frozendict({"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_"})
_UNSAFE_TEXT = re.compile(r"[^\w.+-]+")  # BIF has no escapes
_KEYWORD_BEFORE_NUMBER = re.compile(r"(table|default)(?=[0-9eE.+-])")  # pgmpy finds these even inside a name
_BLOCK_KEYWORD = re.compile("variable|probability")  # and these in the name of the network
_MAX_LISTED_RENAMINGS = 3


def format_bif(network: Network) -> str:
    """Return `network` as BIF. A name that BIF cannot hold is changed, with a warning."""
    renamings: dict[str, str] = {}

    def convert_names(names: Iterable[str]) -> list[str]:
        safe_names = _make_safe_names(list(names))
        renamings.update({name: safe_name for name, safe_name in safe_names.items() if name != safe_name})
        return list(safe_names.values())

    names = convert_names(variable.name for variable in network.variables)
    states = [convert_names(variable.states) for variable in network.variables]
    network_name = _BLOCK_KEYWORD.sub(lambda match: match[0].title(), _make_stem(network.name))
    lines = [f"network {network_name} {{", "}"]
    for name, words in zip(names, states):
        lines += [f"variable {name} {{", f"  type discrete [ {len(words)} ] {{ {', '.join(words)} }};", "}"]
    for name, table in zip(names, network.tables):
        condition = " | " + ", ".join(names[parent] for parent in table.parents) if table.parents else ""
        lines.append(f"probability ( {name}{condition} ) {{")
        for key, row in zip(product(*(states[parent] for parent in table.parents)), table.list_rows(normalised=True)):
            lines.append(
                f"  {f'({", ".join(key)})' if key else 'table'} {', '.join(f'{entry:.15g}' for entry in row)};"
            )
        lines.append("}")
    if renamings:
        examples = [f"{name!r} is {safe_name}" for name, safe_name in renamings.items()][:_MAX_LISTED_RENAMINGS]
        warn(f"BIF cannot hold every name, so {len(renamings):,} changed: {', '.join(examples)}")
    return "\n".join([*lines, ""])


def _make_safe_names(names: list[str]) -> dict[str, str]:
    """Return a distinct BIF word for each of `names`. A name that is already one stays as it is."""
    stems = dict(zip(names, map(_make_stem, names)))
    used = {name for name in names if stems[name] == name}
    for name in names:
        if stems[name] != name:
            stems[name] = next(word for word in _iter_variants(stems[name]) if word not in used)
            used.add(stems[name])
    return stems


def _make_stem(name: str) -> str:
    for sign, replacement in _SIGN_NAMES.items():
        name = name.replace(sign, replacement)
    return _KEYWORD_BEFORE_NUMBER.sub(r"\1_", _UNSAFE_TEXT.sub("_", name)) or "_"


def _iter_variants(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}_{number}" for number in count(2))
