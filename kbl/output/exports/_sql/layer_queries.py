"""The nested queries that compute layers of intermediate columns."""

from sqlglot import exp

from kbl.output.exports._sql.expressions import SOURCE_ALIAS, ColumnLayers, Sql

_MAX_NESTED_LAYERS = 4  # more layers than this are named with WITH, since SQLite's parser has a small stack
# DuckDB inlines each layer's expressions into a join or filter, in time exponential in the depth. OFFSET 0 stops that.
_MAX_INLINED_LAYERS = 8


def select_from_layers(
    outputs: list[Sql],
    layers: ColumnLayers,
    source: exp.Table | None,
    first_layer: exp.Select | None = None,
    *,
    dialect: str = "",
) -> exp.Select:
    """Select `outputs` from one subquery per layer, of which `first_layer` replaces the innermost.

    With no `source`, the innermost is a correlated subquery, and each passes on only the columns that are read later,
    since a database limits their number.
    """

    def make_select(columns: list[Sql], relation: Sql | None) -> exp.Select:
        return exp.Select(expressions=columns, from_=relation and exp.From(this=relation))

    output_inputs = {*layers.find_references(output) for output in outputs}
    relation: Sql | None = source
    common_tables = []
    live_names: list[str] = []
    for index, layer in enumerate(layers.layers):
        if source is not None:
            inner = make_select([exp.Star(), *layer], relation)
            if dialect == "duckdb" and (index + 1) % _MAX_INLINED_LAYERS == 0:
                inner = inner.offset(0, copy=False)
        elif index == 0 and first_layer is not None:
            constants = [column for column in layer if not isinstance(column.this, exp.Column)]
            inner = first_layer.select(*constants, copy=False)
        else:
            live_names = [name for name in live_names if name in output_inputs or layers.last_uses.get(name, 0) > index]
            inner = make_select([*map(exp.column, live_names), *layer], relation)
            inner = inner.limit(1, copy=False)  # prevents the planner from inlining each expression at every use
        live_names += [column.alias for column in layer]
        name = f"kbl_step{index + 1}"
        alias = exp.TableAlias(this=exp.to_identifier(SOURCE_ALIAS if source else name))
        if len(layers.layers) <= _MAX_NESTED_LAYERS:
            relation = exp.Subquery(this=inner, alias=alias)
        else:
            common_tables.append(exp.CTE(this=inner, alias=exp.TableAlias(this=exp.to_identifier(name))))
            relation = exp.Table(this=exp.to_identifier(name), alias=alias)
    query = make_select(outputs, relation)
    query.set("with_", exp.With(expressions=common_tables) if common_tables else None)
    return query
