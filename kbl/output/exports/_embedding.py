"""Copies of kbl's own functions for the Python export, so that it reads a cell with the code that `predict` runs."""

import ast
import copy
import importlib.abc
import importlib.util
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

type _Global = tuple[str, str]  # a module's name, and a name that it defines

_PORTABLE_BUILTINS = frozendict(frozendict="dict")  # an export may run on an older Python than kbl does


@dataclass(frozen=True)
class EmbeddedCode:
    imports: set[str]  # statements
    definitions: list[str]  # each after those that it refers to


def embed_functions(functions: Iterable[Callable[..., Any]], reserved_names: Iterable[str]) -> EmbeddedCode:
    """Return the source of `functions`, each named with a leading underscore, and of the globals that they need.

    They may use the standard library, and module-level functions, classes and constants of kbl that do likewise.
    """
    embedder = _Embedder(reserved_names)
    roots = [(function.__module__, function.__name__) for function in functions]
    for root in roots:
        embedder.assign_name(root)
    for root in roots:
        embedder.embed_global(root)
    return embedder.code


@cache
def _parse_globals(module_name: str) -> dict[str, ast.stmt]:
    """Return the statement that binds each global name of a module."""
    spec = importlib.util.find_spec(module_name)
    assert spec and isinstance(spec.loader, importlib.abc.InspectLoader)
    statements: dict[str, ast.stmt] = {}
    for statement in ast.parse(spec.loader.get_source(module_name) or "").body:
        match statement:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                statements[name] = statement
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                statements[name] = statement
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                statements |= {alias.asname or alias.name: statement for alias in aliases}
    return statements


def _find_kbl_import(module_name: str, name: str) -> _Global | None:
    """Return the origin of `name`, if the module imports it from kbl."""
    statement = _parse_globals(module_name).get(name)
    if not (isinstance(statement, ast.ImportFrom) and statement.module and statement.module.startswith("kbl")):
        return None
    return statement.module, next(alias.name for alias in statement.names if (alias.asname or alias.name) == name)


class _Embedder:
    def __init__(self, reserved_names: Iterable[str]) -> None:
        self.code = EmbeddedCode(set(), [])
        self._used_names = set(reserved_names)
        self._new_names: dict[_Global, str] = {}
        self._visited: set[_Global] = set()

    def assign_name(self, key: _Global) -> str:
        if key not in self._new_names:
            name = "_" + key[1].removeprefix("_")
            while name in self._used_names:
                name += "_"
            self._used_names.add(name)
            self._new_names[key] = name
        return self._new_names[key]

    def embed_global(self, key: _Global) -> str:
        """Add the definition or import of `key` to `code`, and return the name that it has there."""
        module_name, name = key
        if origin := _find_kbl_import(module_name, name):
            return self.embed_global(origin)
        statement = _parse_globals(module_name)[name]
        if isinstance(statement, ast.Import | ast.ImportFrom):
            [alias] = (alias for alias in statement.names if (alias.asname or alias.name) == name)
            source = f"from {statement.module} " if isinstance(statement, ast.ImportFrom) else ""
            self.code.imports.add(f"{source}import {ast.unparse(alias)}")
            return name
        new_name = self.assign_name(key)
        if key not in self._visited:
            self._visited.add(key)
            definition = _GlobalRenamer(self, module_name).visit(copy.deepcopy(statement))
            if isinstance(definition, ast.FunctionDef | ast.ClassDef):
                definition.name = new_name
            self.code.definitions.append(ast.unparse(ast.fix_missing_locations(definition)))
        return new_name


class _GlobalRenamer(ast.NodeTransformer):
    """Embeds the globals that a definition refers to, and removes its annotations and doctests."""

    def __init__(self, embedder: _Embedder, module_name: str) -> None:
        self._embedder = embedder
        self._module_name = module_name

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        if docstring := ast.get_docstring(node):
            node.body[0] = ast.Expr(ast.Constant(docstring.splitlines()[0]))
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return self.generic_visit(ast.Assign([node.target], node.value) if node.value else ast.Pass())

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        origin = _find_kbl_import(self._module_name, node.value.id) if isinstance(node.value, ast.Name) else None
        if origin and origin[1] not in _parse_globals(origin[0]):  # a submodule, as in `times.parse_time`
            return ast.Name(self._embedder.embed_global((".".join(origin), node.attr)))
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in _parse_globals(self._module_name):
            return ast.Name(self._embedder.embed_global((self._module_name, node.id)), node.ctx)
        return ast.Name(_PORTABLE_BUILTINS.get(node.id, node.id), node.ctx)
