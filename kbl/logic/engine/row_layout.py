"""The columns of a batch of bindings, and the pipeline stages that extend or filter its rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from kbl.logic.engine import row_stages
from kbl.logic.engine.row_stages import Stage
from kbl.logic.relations import Projection, make_projection
from kbl.logic.unification import resolve
from kbl.model.terms import Struct, Term, Var
from kbl.support.errors import Position


@dataclass
class RowLayout:
    """A pipeline of `stages`, with the row width and each bound variable's column after they have run."""

    columns: dict[Var, int]
    width: int
    stages: list[Stage] = field(default_factory=list)

    def copy(self) -> RowLayout:
        return RowLayout(dict(self.columns), self.width, list(self.stages))

    def _append_columns(self, stage: Stage, column_count: int = 1) -> int:
        """Add a stage that appends `column_count` columns. Return the index of the first."""
        first_column = self.width
        self.stages.append(stage)
        self.width += column_count
        return first_column

    def project_terms(self, terms: Iterable[Term], key_width: int = 0) -> Projection:
        """Return a projection onto the first `key_width` columns and the values of `terms`, adding stages for them."""
        return make_projection([*range(key_width), *map(self._compile_term, terms)])

    def bind_term(self, variable: Var, term: Term) -> None:
        """Add the stages that build `term`, and give its column to `variable`."""
        self.columns[variable] = self._compile_term(term)

    def _compile_term(self, term: Term, is_arithmetic: bool = False) -> int:
        """Add the stages that build a term from bound variables, or evaluate it. Return the result's column."""
        make_stage = row_stages.Operation if is_arithmetic else row_stages.Construction
        result_columns: list[int] = []
        stack = [(term, False)]
        while stack:
            subterm, args_compiled = stack.pop()
            if isinstance(subterm, Var):
                result_columns.append(self.columns[subterm])
            elif not isinstance(subterm, Struct) or (subterm.ground and not is_arithmetic):
                result_columns.append(self._append_columns(row_stages.Constant(subterm)))
            elif args_compiled:
                project_args = make_projection([result_columns.pop() for _ in subterm.args])
                result_columns.append(self._append_columns(make_stage(subterm, project_args)))
            else:
                stack += [(subterm, True), *((arg, False) for arg in subterm.args)]
        return result_columns[0]

    def _match_column(self, pattern: Term, column: int) -> None:
        """Add the stages that keep the rows whose value in `column` matches `pattern`, and bind its variables."""
        stack = [(pattern, column)]
        while stack:
            subpattern, column = stack.pop()
            if isinstance(subpattern, Var):
                bound_column = self.columns.setdefault(subpattern, column)
                if bound_column != column:
                    self.stages.append(row_stages.EqualityFilter(bound_column, column))
            elif isinstance(subpattern, Struct) and not subpattern.ground:
                first_column = self._append_columns(row_stages.Unpacking(subpattern, column), len(subpattern.args))
                stack += [(arg, arg_column) for arg_column, arg in enumerate(subpattern.args, first_column)]
            else:
                self.stages.append(row_stages.ConstantFilter(subpattern, column))

    def apply_unifier(self, unifier: Mapping[Var, Term]) -> None:
        """Keep the rows that agree with a unifier, which may bind variables that have columns."""
        affected_columns = {variable: column for variable, column in self.columns.items() if variable in unifier}
        for variable in affected_columns:
            del self.columns[variable]
        for variable, column in affected_columns.items():
            self._match_column(resolve(variable, unifier), column)

    def add_evaluation(self, expression: Term) -> int:
        """Return the column of an expression's value. Rows where it is undefined are dropped."""
        column = self._compile_term(expression, is_arithmetic=True)
        if isinstance(expression, Struct):
            return column
        return self._append_columns(row_stages.Evaluation(column))

    def add_comparison_filter(self, symbol: str, left: Term, right: Term) -> None:
        left_column = self._compile_term(left, is_arithmetic=True)
        right_column = self._compile_term(right, is_arithmetic=True)
        self.stages.append(row_stages.ComparisonFilter(symbol, left_column, right_column))

    def add_inequality_filter(self, left: Term, right: Term) -> None:
        left_column = self._compile_term(left)
        right_column = self._compile_term(right)
        self.stages.append(row_stages.InequalityFilter(left_column, right_column))

    def drop_dead_columns(self, key_width: int, live_variables: Iterable[Var], keeps_duplicates: bool) -> None:
        """Keep only the first `key_width` columns and those of `live_variables`."""
        live_columns = {variable: self.columns[variable] for variable in live_variables if variable in self.columns}
        kept_columns = sorted({*range(key_width), *live_columns.values()})
        self.columns = {variable: kept_columns.index(column) for variable, column in live_columns.items()}
        if len(kept_columns) < self.width:
            self.width = len(kept_columns)
            self.stages.append(row_stages.ColumnSelection(make_projection(kept_columns), keeps_duplicates))

    def add_step_counting(self, position: Position | None = None) -> None:
        """Count one inference step per row, and record the source position that the rows have reached."""
        self.stages.append(row_stages.StepCount(position))
