"""Prolog export: the theory, examples and results as an SWI-Prolog program that answers as `query` does."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.resources import files

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.clause_classifier import bind_to_target
from kbl.knowledge.learned_clauses import is_defined_by_rules
from kbl.knowledge.posterior_relation import POSTERIOR_SIGNATURE
from kbl.knowledge.predicates import EXAMPLE_PREDICATES, RESULT_PREDICATES, can_predict, get_provided_signatures
from kbl.language.required_values import RequiredValues
from kbl.model.attributes import Attribute
from kbl.model.protocols import SupportsNumericRules, SupportsProve
from kbl.model.results import Result
from kbl.model.terms import Signature, Struct, Term, Var, format_signature, make_list, parse_constant
from kbl.output.exports._decisions import DecisionList
from kbl.output.exports._prolog.clauses import ClauseTranslator, format_clause
from kbl.output.exports._prolog.syntax import format_atom, format_term
from kbl.output.exports._prolog.values import EXAMPLE_VARIABLE, VALUE_VARIABLE, AttributeTranslator
from kbl.output.exports._request import ExportRequest

_HEADER = """\
:- encoding(utf8).
% Exported by kbl, for SWI-Prolog. Ask it what you would ask kbl, such as predicted(Result, Example, Class).
% To classify a new case, assert example(Name) and a fact for each known cell, then call abolish_all_tables.
:- style_check(-singleton), style_check(-discontiguous), style_check(-no_effect).
:- dynamic kbl_example/1, kbl_value/3, kbl_result/1, kbl_rule/5, kbl_best_action/4, kbl_invalid_cell/4, kbl_group/3.
:- dynamic kbl_counted/1.
:- table kbl_formula/3."""
_RUNTIME_FILES = ("runtime.pl", "literals.pl")


def write(request: ExportRequest) -> str:
    kb = _prepare_knowledge(request)
    translator = ClauseTranslator.from_knowledge(kb)
    attribute_translator = AttributeTranslator(kb, translator, _find_omitted_columns(kb))
    sections = {
        "Declarations": _iter_declarations(translator),
        **{
            f"The result {format_atom(name)}": _iter_result_clauses(request, attribute_translator, result)
            for name, result in kb.results.items()
        },
        "The theory": (
            translator.translate_clause(translator.rename_goal(clause.head), clause.body)
            for predicate_clauses in translator.program.definitions.values()
            for clause in predicate_clauses
        ),
        "The examples": _iter_example_clauses(attribute_translator),
        "kbl's built-in predicates": _iter_builtin_clauses(attribute_translator),
    }
    parts = (f"% {title}\n{lines}" for title, section in sections.items() if (lines := "\n".join(section)))
    runtime = (files(f"{__package__}._prolog").joinpath(name).read_text("utf-8").strip() for name in _RUNTIME_FILES)
    return "\n\n".join([_HEADER, *parts, *runtime]) + "\n"


def _prepare_knowledge(request: ExportRequest) -> KnowledgeBase:
    """Return the knowledge base with the requested results (all, if the theory queries results) and their clauses."""
    kb = request.knowledge
    if ("predicate", *POSTERIOR_SIGNATURE) in kb.dependencies and POSTERIOR_SIGNATURE not in kb.definitions:
        raise request.make_unsupported_error("posterior/5, which the theory calls", "export its network to bif")
    reads_results = any(("predicate", *signature) in kb.dependencies for signature in RESULT_PREDICATES)
    results = {result.name: result for result in (*(kb.results.values() if reads_results else ()), *request.results)}
    for model in results.values():
        is_classifier = can_predict(kb, model)
        if not isinstance(model, SupportsProve):
            continue
        provided = get_provided_signatures(kb)
        new_clauses = tuple(
            clause
            for clause in model.clauses
            if clause.head.signature not in provided and not is_defined_by_rules(kb, clause.head.signature)
        )
        kb = bind_to_target(kb, model)[0] if is_classifier else replace(kb, theory=kb.theory + new_clauses)
    invented_attributes = {
        attribute.name: attribute
        for attribute in (*result.input_attributes for result in results.values())
        if kb.is_derived(attribute) and attribute.name not in kb.attributes
    }
    return replace(kb, attributes={**kb.attributes, **invented_attributes}, results=results)


def _find_omitted_columns(kb: KnowledgeBase) -> set[str]:
    """Return the columns that are left out of learning, and that no clause, formula or exported result reads."""
    if not kb.excluded_columns:
        return set()
    read_names = {kb.roles.target, *kb.get_input_columns(kb.results.values())}
    return {
        name
        for name in kb.excluded_columns
        if name not in read_names and not kb.dependencies.in_degree(("attribute", name))
    }


def _iter_check_clauses(attribute_translator: AttributeTranslator, name: Term, result: Result) -> Iterator[str]:
    """Yield a clause kbl_invalid_cell(Result, Example, Attribute, Value) for each column that `result` reads."""
    kb = attribute_translator.kb
    result = kb.attach_dependencies(result)
    required_values = RequiredValues([result], target_name=kb.roles.target)
    for attribute in result.input_attributes:
        if kb.is_derived(attribute):
            continue
        current_attribute = required_values.trim_domain(kb.attributes.get(attribute.name, attribute))
        if goals := attribute_translator.format_invalid_cell_goals(current_attribute):
            head = Struct("kbl_invalid_cell", (name, EXAMPLE_VARIABLE, attribute.name, VALUE_VARIABLE))
            yield format_clause(format_term(head), goals)


def _iter_group_facts(name: Term, target: Attribute | None) -> Iterator[str]:
    """Yield kbl_group(Result, Class, Group) for each group above a class or a group in the hierarchy of `target`."""
    if target is None:
        return
    for label, _ in target.nodes:
        for group in target.get_ancestors(label):
            yield f"{format_term(Struct('kbl_group', (name, parse_constant(label), parse_constant(group))))}."


def _iter_declarations(translator: ClauseTranslator) -> Iterator[str]:
    """Yield the directives. Tabling makes left recursion and cyclic data terminate, and removes duplicate answers.

    A predicate whose derivations an aggregation counts is therefore not tabled.
    """
    program = translator.program
    tabled_predicates = program.rules.keys() - program.find_counted_predicates()
    tabled_predicates.update(filter(program.has_distinct_solutions, program.definitions))
    for signature, name in translator.renamed_predicates.items():
        new_indicator = f"{format_atom(name)}/{signature[1]}"
        yield f"% Prolog has its own use for {format_signature(signature)}, so here it is {new_indicator}."
    for signature in dict.fromkeys([*translator.user_predicates, *EXAMPLE_PREDICATES, *RESULT_PREDICATES]):
        directive = "table" if signature in tabled_predicates else "dynamic"
        indicator = f"{format_atom(translator.get_prolog_name(signature))}/{signature[1]}"
        yield f":- {directive}({indicator})."
        if signature in tabled_predicates and not program.has_distinct_solutions(signature):
            yield f"kbl_counted({indicator})."


def _iter_result_clauses(
    request: ExportRequest, attribute_translator: AttributeTranslator, result: Result
) -> Iterator[str]:
    """Yield kbl_rule(Result, Example, Number, Answer, Confidence) per rule and kbl_learned(Result, Head) per clause."""
    kb = attribute_translator.kb
    translator = attribute_translator.translator
    name = parse_constant(result.name)
    is_classifier = can_predict(kb, result)
    if is_classifier or isinstance(result, SupportsNumericRules):
        yield f"kbl_result({format_term(name)})."
        yield from _iter_check_clauses(attribute_translator, name, result)
        yield from _iter_group_facts(name, kb.get_target_of(result))
    if not isinstance(result, SupportsProve):
        yield from _translate_rule_set(attribute_translator, name, request.require_decision_list(result))
        return
    for clause in map(translator.program.unknown_guards.guard_clause, result.clauses):
        yield translator.translate_clause(Struct("kbl_learned", (name, clause.head)), clause.body)
    if is_classifier:
        yield from _translate_target_clauses(kb, translator, name, result)
    if is_classifier and kb.payoffs:
        for label in kb.payoffs.classes:  # clauses have no counts, so the class is certain
            yield from _translate_action(name, Var("_"), label, kb.payoffs.choose_action({label: 1}))


def _translate_rule_set(
    attribute_translator: AttributeTranslator, name: Term, decisions: DecisionList
) -> Iterator[str]:
    for outcome in decisions.outcomes:
        if rule := outcome.rule:
            number = outcome.number or "else"
            confidence = "none" if outcome.confidence is None else outcome.confidence
            answer = VALUE_VARIABLE if outcome.label is None else parse_constant(outcome.label)
            head = Struct("kbl_rule", (name, EXAMPLE_VARIABLE, number, answer, confidence))
            body = attribute_translator.translate_complex(rule.selectors)
            if outcome.formula:  # the rule decides even where its formula is undefined
                body += ["!", *attribute_translator.translate_formula(outcome.formula)]
            if rule.annotations:
                yield f"% {outcome.format_annotations()}"
            yield format_clause(format_term(head), body)
            if outcome.label is not None:
                yield from _translate_action(name, number, outcome.label, outcome.action)


def _translate_action(name: Term, number: Term, label: str, action: str | None) -> Iterator[str]:
    """Yield the fact kbl_best_action(Result, Number, Class, Action), if there is an `action`."""
    if action is not None:
        fact = Struct("kbl_best_action", (name, number, parse_constant(label), parse_constant(action)))
        yield f"{format_term(fact)}."


def _translate_target_clauses(
    kb: KnowledgeBase, translator: ClauseTranslator, name: Term, model: SupportsProve
) -> Iterator[str]:
    """Yield a kbl_rule clause for each clause of `model` that defines the target, and one for the default class."""
    _, target, clauses_by_number, default = bind_to_target(kb, model)
    for number, clause in clauses_by_number.items():
        example, label = (*clause.head.args, "true")[:2]  # a unary head predicts `true`
        body = list(translator.program.unknown_guards.guard_clause(clause).body)
        if isinstance(label, Var) and target.values:  # try the classes in their declared order
            classes = make_list(map(parse_constant, target.values))
            body.insert(0, Struct("kbl_member", (label, classes, Var("_#"))))
        yield translator.translate_clause(Struct("kbl_rule", (name, example, number, label, "none")), body)
    if default is not None:
        yield f"kbl_rule({format_term(name)}, _, else, {format_term(parse_constant(default))}, none)."


def _iter_example_clauses(attribute_translator: AttributeTranslator) -> Iterator[str]:
    is_shadowed = ("example", 1) in attribute_translator.translator.user_predicates
    predicate = "kbl_example" if is_shadowed else "example"
    yield from (f"{predicate}({name})." for name in attribute_translator.example_names)
    for attribute in attribute_translator.kb.attributes.values():
        yield from attribute_translator.iter_definition(attribute)


def _iter_builtin_clauses(attribute_translator: AttributeTranslator) -> Iterator[str]:
    kb = attribute_translator.kb
    stored_attributes = (attribute for attribute in kb.attributes.values() if not kb.is_derived(attribute))
    labelled_targets = [kb.target] if kb.target and (kb.target.formula or not kb.is_derived(kb.target)) else []
    mentions = kb.engine.program.stored_relations.get(("mentions", 3), ())
    clauses: dict[Signature, Iterable[str]] = {
        ("example", 1): ["kbl_example(E) :- example(E)."],
        ("cell", 3): (
            format_clause(
                format_term(Struct("cell", (EXAMPLE_VARIABLE, parse_constant(attribute.name), VALUE_VARIABLE))),
                attribute_translator.format_exact_value_goals(attribute),
            )
            for attribute in stored_attributes
        ),
        ("labelled", 2): (
            format_clause("labelled(E, V)", [format_term(attribute_translator.make_value_goal(target, VALUE_VARIABLE))])
            for target in labelled_targets
        ),
        ("predicted", 3): [
            "predicted(R, E, V) :- kbl_decision(R, E, Class, _, _), (V = Class ; kbl_group(R, Class, V))."
        ],
        ("decided_by", 3): ["decided_by(Result, E, Rule) :- kbl_decision(Result, E, _, Rule, _), Rule \\== else."],
        ("aggregate_all", 3): [
            "aggregate_all(Aggregate, Goal, Result) :-\n"
            "    Aggregate =.. [Name|Items], ( Items = [Item] -> true ; Item = Name ),\n"
            "    kbl_aggregate(Name, [], Item, kbl_derive(Goal), Result)."
        ],
        ("mentions", 3): (f"{format_term(Struct('mentions', row))}." for relation in mentions for row in relation.rows),
    }
    return (
        line
        for signature, lines in clauses.items()
        if signature not in attribute_translator.translator.user_predicates
        for line in lines
    )
