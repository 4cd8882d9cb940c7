"""The attributes and predicates that a statement refers to: listing them, and renaming them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kbl.language.statements import (
    Derivation,
    Expression,
    FormulaCall,
    GoalExample,
    ImmutableDeclaration,
    NeverConstraint,
    OperationalDeclaration,
    SourceWord,
    Statement,
    WrittenBlock,
    WrittenModel,
    WrittenRule,
    WrittenRules,
    WrittenSelector,
)
from kbl.model.attributes import Attribute
from kbl.model.block_lines import BlockToken
from kbl.model.renaming import NewNames, rename_clause, rename_goals
from kbl.model.results import Result
from kbl.model.terms import Clause, iter_called_goals
lazy from kbl.model.custom_models import BlockModel, load_model_class


def iter_referenced_names(statement: Statement) -> Iterator[str]:
    """Yield the names that `statement` reads or calls."""
    match statement:
        case Clause():
            yield from (goal.name for part in statement.body for goal, _ in iter_called_goals(part))
        case Derivation():
            yield from _iter_attribute_names(statement.expression)
        case NeverConstraint():
            yield from (selector.attribute.text for selector in statement.selectors)
        case WrittenRules():
            yield from (selector.attribute.text for rule in statement.rules for selector in rule.selectors or ())
            yield from (*_iter_attribute_names(rule.formula) for rule in statement.rules if rule.formula)
        case WrittenBlock():
            yield from (token.text for token in _list_attribute_tokens(statement))
        case WrittenModel():
            yield from (word.text for word in statement.tested_attributes)
        case Result():
            yield from (attribute.name for attribute in statement.input_attributes)
            yield from (*iter_referenced_names(clause) for clause in statement.clauses)
        case ImmutableDeclaration():
            yield statement.attribute.text
        case GoalExample():
            yield statement.goal.name
        case OperationalDeclaration():
            yield statement.signature[0]


def _iter_attribute_names(expression: Expression) -> Iterator[str]:
    match expression:
        case FormulaCall():
            for operand in expression.operands:
                yield from _iter_attribute_names(operand)
        case WrittenSelector():
            yield expression.attribute.text
        case SourceWord():
            yield expression.text


def rename_statement(statement: Statement, new_names: NewNames) -> Statement:
    """Return a definition, a constraint or a result with `new_names`. A result keeps its own name and its heads."""
    match statement:
        case Clause():
            return rename_clause(statement, new_names)
        case Attribute():
            return replace(statement, name=new_names.get(statement.name, statement.name))
        case Derivation():
            expression = _rename_expression(statement.expression, new_names)
            return Derivation(_rename_word(statement.name, new_names), expression)
        case ImmutableDeclaration():
            return ImmutableDeclaration(_rename_word(statement.attribute, new_names))
        case NeverConstraint():
            return replace(statement, selectors=_rename_selectors(statement.selectors, new_names))
        case WrittenRules():
            return replace(statement, rules=tuple(_rename_rule(rule, new_names) for rule in statement.rules))
        case WrittenBlock():
            return _rename_block(statement, new_names)
        case WrittenModel():
            words = tuple(_rename_word(word, new_names) for word in statement.tested_attributes)
            return replace(statement, tested_attributes=words)
        case Result():
            clauses = tuple(Clause(clause.head, rename_goals(clause.body, new_names)) for clause in statement.clauses)
            return replace(statement, clauses=clauses)
    return statement


def _list_attribute_tokens(block: WrittenBlock) -> Sequence[BlockToken]:
    model_class = load_model_class(block.keyword, BlockModel, block.name.position)
    return model_class.list_attribute_tokens([line for line in block.lines if line.tokens])


def _rename_block(block: WrittenBlock, new_names: NewNames) -> WrittenBlock:
    attribute_positions = {token.position for token in _list_attribute_tokens(block)}

    def rename_token(token: BlockToken) -> BlockToken:
        is_renamed = token.position in attribute_positions and token.text in new_names
        return replace(token, text=new_names[token.text]) if is_renamed else token

    lines = (replace(line, tokens=tuple(map(rename_token, line.tokens))) for line in block.lines)
    return replace(block, lines=tuple(lines))


def _rename_rule(rule: WrittenRule, new_names: NewNames) -> WrittenRule:
    selectors = rule.selectors and _rename_selectors(rule.selectors, new_names)
    return replace(rule, selectors=selectors, formula=rule.formula and _rename_expression(rule.formula, new_names))


def _rename_word(word: SourceWord, new_names: NewNames) -> SourceWord:
    return replace(word, text=new_names.get(word.text, word.text))


def _rename_selectors(selectors: Iterable[WrittenSelector], new_names: NewNames) -> tuple[WrittenSelector, ...]:
    return tuple(replace(selector, attribute=_rename_word(selector.attribute, new_names)) for selector in selectors)


def _rename_expression(expression: Expression, new_names: NewNames) -> Expression:
    match expression:
        case FormulaCall():
            operands = tuple(_rename_expression(operand, new_names) for operand in expression.operands)
            return replace(expression, operands=operands)
        case WrittenSelector():
            return replace(expression, attribute=_rename_word(expression.attribute, new_names))
        case SourceWord():
            return _rename_word(expression, new_names)
    return expression
