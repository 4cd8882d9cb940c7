"""The SELECT statement. It outputs every column of a table of unknown schema, and no intermediate column."""

from collections.abc import Sequence
from itertools import count

from sqlglot import exp

from kbl.knowledge.base import KnowledgeBase
from kbl.output.exports._decisions import DecisionList
from kbl.output.exports._requirements import Requirements
from kbl.output.exports._sql.cells import CellReader, make_cell_reader
from kbl.output.exports._sql.expressions import SOURCE_ALIAS, Sql, cast_to_double, make_case, make_literal
from kbl.output.exports._sql.joins import JoinCompiler
from kbl.output.exports._sql.layer_queries import select_from_layers
from kbl.output.exports._sql.postgres_columns import select_columns
from kbl.output.exports._sql.values import ExpressionCompiler

_DIALECTS_WITH_STAR_EXCEPT = ("duckdb", "bigquery", "snowflake", "databricks", "clickhouse")
_OUTCOME_TABLE = "kbl_rules"
_OUTCOME_COLUMNS = ("n", "class", "rule_number", "confidence", "best_action")
_DEFAULT_RULE_NUMBER = 0


def build_query(
    kb: KnowledgeBase,
    decisions: DecisionList,
    requirements: Requirements,
    dialect: str,
    table: str,
    output_names: list[str],
) -> exp.Select:
    """Return a query for the columns of `table`, and the answer, rule, confidence and action, named `output_names`."""
    reader = make_cell_reader(dialect, requirements)
    join_compiler = JoinCompiler(kb, requirements, dialect, reader)
    query = _select_outcomes(decisions, requirements, dialect, table, output_names, reader, join_compiler)
    if fact_tables := join_compiler.facts.build_common_tables():
        query.set("with_", exp.With(expressions=[*fact_tables, *query.ctes]))
    return query


def _select_outcomes(
    decisions: DecisionList,
    requirements: Requirements,
    dialect: str,
    table: str,
    output_names: list[str],
    reader: CellReader,
    join_compiler: JoinCompiler,
) -> exp.Select:
    layers = reader.layers
    compiler = ExpressionCompiler(layers, reader.encode_text, dialect)
    outcome_index = _compile_deciding_rule(decisions, requirements, reader, compiler, join_compiler)
    name, schema, catalog = [*reversed(table.split(".", 2)), "", ""][:3]
    source = exp.table_(name, schema, catalog, quoted=True, alias=SOURCE_ALIAS)
    source_columns = exp.Column(this=exp.Star(), table=exp.to_identifier(SOURCE_ALIAS))

    def compile_outputs() -> list[Sql]:
        index_column = layers.add_column("rule", outcome_index)
        if decisions.is_numeric:
            return _name_outputs(_compile_numeric_outcome(decisions, index_column, compiler), output_names)
        return _name_outputs(_look_up_outcome(_build_outcome_rows(decisions), index_column), output_names)

    # In the first two forms, a join with a table of outcomes would not preserve the row order.
    if dialect in _DIALECTS_WITH_STAR_EXCEPT:
        outputs = compile_outputs()
        row_number = None
        if dialect == "duckdb" and requirements.join_clauses:
            row_number = layers.add_column("row number", exp.Window(this=exp.RowNumber()))
        star = exp.Star(except_=[exp.column(name) for name in layers.layer_indices])
        query = select_from_layers([star, *outputs], layers, source, dialect=dialect)
        return query.order_by(row_number, copy=False) if row_number else query
    if dialect == "postgres":
        cells = select_columns(reader.column_names, requirements.known_names) if reader.column_names else None
        outputs = compile_outputs()
        lateral = exp.Lateral(
            this=exp.Subquery(this=select_from_layers(outputs, layers, None, cells).limit(1, copy=False)),
            alias=exp.TableAlias(this=exp.to_identifier(_OUTCOME_TABLE)),
        )
        outputs = [source_columns, *(exp.column(output.alias, _OUTCOME_TABLE, quoted=True) for output in outputs)]
        return exp.Select(
            expressions=outputs, from_=exp.From(this=source), joins=[exp.Join(this=lateral, kind="CROSS")]
        )
    if decisions.is_numeric:  # no table can hold the values, and a correlated subquery gives one column
        subqueries = (
            select_from_layers([output.this], layers, None).subquery().as_(output.alias, quoted=True, copy=False)
            for output in compile_outputs()
        )
        return exp.select(source_columns, *subqueries).from_(source)

    outcome_rows = _build_outcome_rows(decisions)
    column_names = _OUTCOME_COLUMNS[: len(outcome_rows[0])]
    index_column, *columns = (exp.column(name, _OUTCOME_TABLE) for name in column_names)
    index_subquery = select_from_layers([outcome_index], layers, None).subquery(copy=False)
    query = exp.select(source_columns, *_name_outputs(columns, output_names)).from_(source)
    outcome_table: Sql = exp.values(outcome_rows, _OUTCOME_TABLE, column_names)
    if dialect == "sqlite":  # it can name the columns of VALUES only through WITH
        query = query.with_(outcome_table.args["alias"].pop(), outcome_table, copy=False)
        outcome_table = exp.table_(_OUTCOME_TABLE)
    join_condition = exp.EQ(this=index_column, expression=index_subquery)
    return query.join(outcome_table, on=join_condition, join_type="left", copy=False)


def _look_up_outcome(outcome_rows: Sequence[Sequence[Sql]], index_column: Sql) -> list[Sql]:
    """Return a CASE expression for each field of the outcome that `index_column` selects."""
    _, *fields = zip(*outcome_rows)
    return [
        make_case(zip(map(make_literal, count(_DEFAULT_RULE_NUMBER)), cells), subject=index_column) for cells in fields
    ]


def _compile_numeric_outcome(decisions: DecisionList, index_column: Sql, compiler: ExpressionCompiler) -> list[Sql]:
    """Return the value of the formula that `index_column` selects, and the number of its rule."""
    formulas = {
        outcome.number or _DEFAULT_RULE_NUMBER: outcome.formula for outcome in decisions.outcomes if outcome.formula
    }
    return [compiler.compile_formula_choice(index_column, formulas), index_column]


def _build_outcome_rows(decisions: DecisionList) -> list[tuple[Sql, ...]]:
    """Return the index, class, rule number, confidence and any action of each outcome, `else` first."""
    *rule_outcomes, default_outcome = decisions.outcomes
    rows = []
    for index, outcome in enumerate([default_outcome, *rule_outcomes], _DEFAULT_RULE_NUMBER):
        cells = [index, outcome.label, outcome.number or _DEFAULT_RULE_NUMBER, outcome.confidence]
        if decisions.has_actions:
            cells.append(outcome.action)
        rows.append(tuple(map(make_literal, cells)))
    return rows


def _name_outputs(values: Sequence[Sql], output_names: Sequence[str]) -> list[Sql]:
    """Return the outputs for an answer, a rule's number and, of a class, the confidence and any action."""
    answer, number, *details = values
    rule = exp.Nullif(this=number, expression=make_literal(_DEFAULT_RULE_NUMBER))
    outputs = [answer, rule, *map(cast_to_double, details[:1]), *details[1:]]
    return [value.as_(name, quoted=True, copy=False) for name, value in zip(output_names, outputs)]


def _compile_deciding_rule(
    decisions: DecisionList,
    requirements: Requirements,
    reader: CellReader,
    compiler: ExpressionCompiler,
    join_compiler: JoinCompiler,
) -> Sql:
    """Return the number of the first matching rule, which is NULL for a row that `predict` rejects."""
    invalid_tests = []
    for attribute in requirements.input_attributes:
        column = compiler.define_input(attribute, reader.read_cell(attribute))
        if not attribute.open:
            invalid_tests.append(reader.make_invalid_test(attribute, column))
    for attribute in requirements.derived_attributes:
        if attribute.name in requirements.derivations:
            invalid_tests += compiler.define_by_clauses(attribute, requirements.derivations[attribute.name])
        elif attribute.name in requirements.join_clauses:
            join_compiler.define_attribute(attribute, requirements.join_clauses[attribute.name], compiler)
        else:
            compiler.define_by_formula(attribute)
    branches = [(test, make_literal(None)) for test in invalid_tests]
    conditions = [compiler.compile_complex(rule.selectors) for rule in decisions.rule_set.rules]
    branches += [(condition, make_literal(number)) for number, condition in enumerate(conditions, 1)]
    return make_case(branches, make_literal(_DEFAULT_RULE_NUMBER))
