"""Translation of attributes to Prolog: their cells, their formulas and the selectors that test them."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, reduce
from itertools import compress, count

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.predicates import get_signatures, has_cells
from kbl.model import literals
from kbl.model.attributes import Attribute
from kbl.model.formulas import COALESCE, Formula, Operand, TemporalConstant, get_formula
from kbl.model.selectors import Among, Between, Selector
from kbl.model.terms import Struct, Term, Var, get_variables, make_list, parse_constant
from kbl.output.exports._prolog.clauses import ClauseTranslator, format_clause
from kbl.output.exports._prolog.syntax import format_term
from kbl.output.exports._requirements import get_numeric_limits
from kbl.readers.type_inference.value_matching import build_alias_map

EXAMPLE_VARIABLE = Var("E")
VALUE_VARIABLE = Var("V")

_SLOT_MARKER = "\0"  # `format_atom` escapes it, so it occurs in no name
_COMPARISONS = {">": ">", ">=": ">=", "<": "<", "<=": "=<"}


@dataclass
class AttributeTranslator:
    kb: KnowledgeBase
    translator: ClauseTranslator
    omitted_columns: Container[str]  # whose cells are not exported
    _variable_numbers: Iterator[int] = field(default_factory=count)
    _operand_variables: dict[Operand, Var] = field(default_factory=dict)  # of the formula being translated

    @cached_property
    def example_names(self) -> list[str]:
        """The name of each example, as a Prolog constant."""
        return [format_term(parse_constant(name)) for name in self.kb.table.row_names]

    def has_fact_predicate(self, attribute: Attribute) -> bool:
        """Return whether the cells can be facts of the attribute's predicate, which the theory must not define."""
        value_signature = attribute.name, 2
        return value_signature in get_signatures(attribute) and not any(
            signature in self.kb.definitions for signature in get_signatures(attribute)
        )

    def make_value_goal(self, attribute: Attribute, value: Term, example: Term = EXAMPLE_VARIABLE) -> Struct:
        """Return the goal that unifies `value` with the attribute's value as rules test it."""
        if self.has_fact_predicate(attribute) or (self.kb.is_derived(attribute) and not attribute.formula):
            return self.translator.rename_goal(Struct(attribute.name, (example, value)))
        return Struct("kbl_value", (example, attribute.name, value))

    def iter_definition(self, attribute: Attribute) -> Iterator[str]:
        """Yield the clauses that the theory lacks for `attribute`: cells or formula, hierarchy and unary form."""
        kb = self.kb
        if attribute.formula:
            yield from self._iter_formula_clauses(attribute)
        elif attribute.name in self.omitted_columns:
            pass
        elif attribute.name in kb.source:
            yield from self._format_cell_facts(attribute)
        elif kb.is_derived(attribute):
            return
        for node, parent in attribute.nodes:
            if parent is not None:
                yield format_clause(
                    format_term(self.make_value_goal(attribute, parse_constant(parent))),
                    [format_term(self.make_value_goal(attribute, parse_constant(node)))],
                )
        if not (has_cells(kb, attribute) or self.has_fact_predicate(attribute)):
            return
        for name, arity in get_signatures(attribute):
            head = self.translator.rename_goal(Struct(name, (EXAMPLE_VARIABLE, VALUE_VARIABLE)[:arity]))
            if head != (source := self.make_value_goal(attribute, VALUE_VARIABLE if arity == 2 else "true")):
                yield format_clause(format_term(head), [format_term(source)])

    def _format_cell_facts(self, attribute: Attribute) -> list[str]:
        """Return a fact for each known cell of `attribute`. Each distinct value is formatted once."""
        goal = self.make_value_goal(attribute, VALUE_VARIABLE)
        prefix, infix, suffix = format_term(goal, dict.fromkeys(get_variables(goal), _SLOT_MARKER)).split(_SLOT_MARKER)
        column = self.kb.table[attribute.name]
        is_known = column.known
        values, indices = np.unique(column.data[is_known], return_inverse=True)
        if attribute.numeric:
            constants: Iterator[Term] = map(attribute.to_json_value, values.tolist())
        else:
            constants = (parse_constant(column.attribute.values[code]) for code in values.tolist())
        endings = [f"{infix}{format_term(constant)}{suffix}." for constant in constants]
        names = compress(self.example_names, is_known.tolist())
        return [prefix + name + endings[index] for name, index in zip(names, indices.tolist())]

    def _iter_formula_clauses(self, attribute: Attribute) -> Iterator[str]:
        """Yield the clauses that compute `attribute`. One that reads other formulas is tabled, so each runs once."""
        formula = get_formula(attribute)
        self._variable_numbers = count(1)
        body = self.translate_formula(formula)
        head = format_term(self.make_value_goal(attribute, VALUE_VARIABLE))
        if any(operand.formula for operand in formula.iter_attributes()):
            tabled_head = format_term(Struct("kbl_formula", (attribute.name, EXAMPLE_VARIABLE, VALUE_VARIABLE)))
            yield format_clause(head, [tabled_head])
            head = tabled_head
        yield format_clause(head, body)

    def translate_formula(self, formula: Formula) -> list[str]:
        """Return the goals that bind `V` to the value of `formula`. They may follow those of `translate_complex`."""
        self._operand_variables = {}
        goals: list[str] = []
        result = Struct("is", (VALUE_VARIABLE, self._translate_operand(formula, goals)))
        return [*(goals or ["kbl_case(E)"]), f"kbl_holds({format_term(result)})"]

    def format_exact_value_goals(self, attribute: Attribute) -> list[str]:
        """Return the goals that bind `V` to the cell's value, excluding its ancestors in a hierarchy."""
        goals = [format_term(self.make_value_goal(attribute, VALUE_VARIABLE))]
        if attribute.groups:
            groups = make_list(map(parse_constant, attribute.groups))
            goals.append(f"\\+ memberchk(V, {format_term(groups)})")
        return goals

    def format_invalid_cell_goals(self, attribute: Attribute) -> list[str]:
        """Return the goals that bind `V` to a cell that is not spelt as a value of `attribute`, if that is possible."""
        value_goal = format_term(self.make_value_goal(attribute, VALUE_VARIABLE))
        if attribute.numeric:
            low, high, is_integer = get_numeric_limits(attribute)
            kind = "integer" if is_integer else str(attribute.kind) if attribute.temporal else "number"
            return [value_goal, "\\+ " + format_term(Struct("kbl_is_in_range", (VALUE_VARIABLE, kind, low, high)))]
        if not attribute.open:
            constants = make_list(map(parse_constant, (*attribute.values, *attribute.groups)))
            return [value_goal, f"\\+ memberchk(V, {format_term(constants)})"]
        aliased_values = dict.fromkeys(value for value in build_alias_map(attribute).values() if value is not None)
        if not aliased_values:
            return []
        arguments = (VALUE_VARIABLE, make_list(map(parse_constant, aliased_values)), attribute.cell_format.digits or 0)
        return [value_goal, format_term(Struct("kbl_is_respelling", arguments))]

    def translate_complex(self, selectors: tuple[Selector, ...]) -> list[str]:
        self._variable_numbers = count(1)
        return [self._translate_selector(selector) for selector in selectors]

    def _translate_selector(self, selector: Selector) -> str:
        attribute = selector.attribute
        variable = Var(f"V{next(self._variable_numbers)}")
        value_goal = format_term(self.make_value_goal(attribute, variable))
        unknown_goal = f"\\+ {format_term(self.make_value_goal(attribute, Var('_')))}"
        if isinstance(selector, Between):
            comparisons = [
                f"{variable} {_COMPARISONS[sign]} {format_term(attribute.to_json_value(bound))}"
                for sign, bound in selector.get_bounds().items()
            ]
            if attribute.temporal:
                comparisons = [f"kbl_holds({comparison})" for comparison in comparisons]
            test = ", ".join([value_goal, *comparisons])
        else:
            constants = [_to_constant(attribute, value) for value in selector.get_sorted_values()]
            if not constants and selector.unknown and not selector.negated:
                return unknown_goal
            if len(constants) == 1 and not (selector.negated or attribute.numeric):
                test = format_term(self.make_value_goal(attribute, constants[0]))
            else:
                negation = "\\+ " if selector.negated else ""
                predicate = "kbl_is_among" if attribute.numeric else "memberchk"
                test = f"{value_goal}, {negation}{predicate}({variable}, {format_term(make_list(constants))})"
        return f"({test} ; {unknown_goal})" if selector.unknown else test

    def _translate_operand(self, operand: Operand, goals: list[str]) -> Term:
        """Return `operand` as an arithmetic term, and append the goals that bind its variables to `goals`."""
        if isinstance(operand, Formula) and operand.operator == COALESCE:
            return self._translate_coalesce(operand, goals)
        if isinstance(operand, Formula):
            parts = [self._translate_operand(part, goals) for part in operand.operands]
            if operand.operator == "**":  # an unbounded integer power could exhaust memory
                parts[0] = Struct("float", (parts[0],))
            if operand.operator in ("min", "max"):  # the runtime takes any number of operands
                return Struct(operand.operator, tuple(parts))
            if len(parts) > 1:
                return reduce(lambda left, right: Struct(operand.operator, (left, right)), parts)
            return Struct(operand.operator.replace("negate", "-"), (parts[0],)) if operand.operator else parts[0]
        if isinstance(operand, date):
            return operand.isoformat()
        if isinstance(operand, TemporalConstant):
            return str(operand)
        if isinstance(operand, int | float):
            return literals.normalize_number(operand)
        if operand in self._operand_variables:
            return self._operand_variables[operand]
        value = self._operand_variables[operand] = Var(f"X{next(self._variable_numbers)}")
        if isinstance(operand, Among | Between):
            goals.append(f"kbl_case(E), ({self._translate_selector(operand)} -> {value} = 1 ; {value} = 0)")
        elif operand.numeric:
            goals.append(format_term(self.make_value_goal(operand, value)))
        else:
            codes = make_list(
                Struct("-", (parse_constant(symbol_value), code)) for symbol_value, code in operand.codes.items()
            )
            symbol = Var(f"S{value}")
            value_goal = format_term(self.make_value_goal(operand, symbol))
            goals.append(f"{value_goal}, memberchk({symbol}-{value}, {format_term(codes)})")
        return value

    def _translate_coalesce(self, formula: Formula, goals: list[str]) -> Var:
        """Return a variable for the first known operand of `formula`, and append the goal that binds it to `goals`."""
        value = Var(f"X{next(self._variable_numbers)}")
        bound_variables = self._operand_variables
        branches = []
        for operand in formula.operands:
            self._operand_variables = dict(bound_variables)  # a variable of one branch is unbound outside it
            branch_goals: list[str] = []
            result = Struct("is", (value, self._translate_operand(operand, branch_goals)))
            branches.append(", ".join([*branch_goals, f"kbl_holds({format_term(result)})"]))
        self._operand_variables = bound_variables
        goals.append(f"kbl_case(E), once(({' ; '.join(branches)}))")
        return value


def _to_constant(attribute: Attribute, text: str) -> Term:
    """Return the term for the value of `attribute` that prints as `text`."""
    return attribute.to_json_value(attribute.parse_value(text)) if attribute.numeric else parse_constant(text)
