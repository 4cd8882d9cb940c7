"""Case-insensitive column references for PostgreSQL, where a quoted name matches only its own case.

An unqualified name resolves in the innermost scope that has it. Each scope here exposes the table's columns inside a
scope of fallbacks: first the exact name is tried, then its lower case, and last a search of the row as JSON. The
planner drops the fallbacks that are not used.
"""

from collections.abc import Collection, Mapping

from sqlglot import exp

from kbl.output.exports._sql.expressions import SOURCE_ALIAS, Sql, make_fragment, make_literal

_ROW_AS_JSON = f"TO_JSON({SOURCE_ALIAS}.*)"


def select_columns(names_by_alias: Mapping[str, str], known_names: Collection[str]) -> exp.Select:
    """Return a correlated query for the columns `names_by_alias`. No column of `known_names` stands in for another."""
    lower_names = {alias: _get_fallback_name(name, known_names) for alias, name in names_by_alias.items()}
    searches = [
        exp.alias_(_search_row(names_by_alias[alias], known_names), lower_name, quoted=True)
        for alias, lower_name in lower_names.items()
    ]
    query = exp.Select(expressions=searches)
    if lower_names != names_by_alias:
        query = _select_or_fall_back({names_by_alias[alias]: name for alias, name in lower_names.items()}, query)
    return _select_or_fall_back(names_by_alias, query)


def _get_fallback_name(name: str, known_names: Collection[str]) -> str:
    """Return the name that `CREATE TABLE` gives an unquoted `name`, unless another column could have it too."""
    return name if _list_case_variants(name, known_names) else name.lower()


def _list_case_variants(name: str, known_names: Collection[str]) -> list[str]:
    lower_name = name.lower()
    return [other for other in known_names if other != name and other.lower() == lower_name]


def _search_row(name: str, known_names: Collection[str]) -> Sql:
    """Return the JSON value of the only column that is `name` in some case. Without one, a cast raises an error."""
    is_match: Sql = make_fragment("LOWER(BTRIM(key))").eq(exp.Lower(this=make_literal(name)))
    if _list_case_variants(name, known_names):
        is_match = exp.false()
    search = exp.Select(
        expressions=[exp.column("value")],
        from_=exp.From(this=make_fragment(f"JSON_EACH({_ROW_AS_JSON})")),
        where=exp.Where(this=is_match),
    )
    # The message depends on the row, since the planner would evaluate a constant.
    message = exp.DPipe(
        this=make_literal(f"the table has no column {name!r}, which the rules need"),
        expression=make_fragment(f"LEFT(CAST({_ROW_AS_JSON} AS TEXT), 0)"),
    )
    failure = exp.Anonymous(this="TO_JSON", expressions=[exp.cast(message, "int", copy=False)])
    return exp.Coalesce(this=exp.Subquery(this=search), expressions=[failure])


def _select_or_fall_back(names_by_alias: Mapping[str, str], fallbacks: exp.Select) -> exp.Select:
    """Select each name from the table's row if it has that column, and otherwise from `fallbacks`."""
    columns = [
        exp.alias_(exp.column(exp.to_identifier(name, quoted=True)), alias, quoted=True)
        for alias, name in names_by_alias.items()
    ]
    lookup = exp.Select(
        expressions=columns, from_=exp.From(this=make_fragment(f"(SELECT {SOURCE_ALIAS}.*) AS kbl_row"))
    )
    lateral_lookup = exp.Lateral(
        this=exp.Subquery(this=lookup), alias=exp.TableAlias(this=exp.to_identifier("kbl_found"))
    )
    return exp.Select(
        expressions=[make_fragment("kbl_found.*")],
        from_=exp.From(this=fallbacks.subquery("kbl_fallbacks", copy=False)),
        joins=[exp.Join(this=lateral_lookup, kind="CROSS")],
    )
