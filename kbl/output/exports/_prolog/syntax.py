"""Formatting of terms for SWI-Prolog, and the predicate names that it reserves."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeGuard

from kbl.model.terms import COMPARISONS, CONS, NIL, Signature, Struct, Term, Var, iter_variables, split_list

_WORD_OPERATORS = (
    "as discontiguous div divmod dynamic initialization is meta_predicate mod module_transparent multifile public "
    "rdiv rem table tdiv thread_initialization thread_local tnot volatile xor"
)
# Predicates that a program cannot redefine, or whose redefinition breaks loading or querying.
# Each digit after the slash is one arity: `close/12` stands for close/1 and close/2.
_RESERVED = (
    "abolish/1 acyclic_term/1 arg/3 asserta/1 assertz/1 at_end_of_stream/01 atom/1 atom_chars/2 atom_codes/2 "
    "atom_concat/3 atom_length/2 atomic/1 bagof/3 call/123456789 callable/1 catch/3 char_code/2 char_conversion/2 "
    "clause/2 close/12 compare/3 compound/1 copy_term/2 current_char_conversion/2 current_input/1 current_op/3 "
    "current_output/1 current_predicate/1 current_prolog_flag/2 discontiguous/1 dynamic/1 fail/0 false/0 findall/3 "
    "float/1 flush_output/01 functor/3 get_byte/12 get_char/12 get_code/12 ground/1 halt/01 initialization/1 "
    "integer/1 keysort/2 length/2 message_queue_create/2 message_queue_destroy/1 message_queue_property/2 "
    "multifile/1 mutex_create/2 mutex_destroy/1 mutex_lock/1 mutex_property/2 mutex_trylock/1 mutex_unlock/1 nl/01 "
    "nonvar/1 number/1 number_chars/2 number_codes/2 numbervars/3 once/1 op/3 open/34 peek_byte/12 peek_char/12 "
    "peek_code/12 phrase/23 predicate_property/2 put_byte/12 put_char/12 put_code/12 read/12 read_term/23 repeat/0 "
    "retract/1 retractall/1 set_input/1 set_output/1 set_prolog_flag/2 set_stream_position/2 setof/3 sort/2 "
    "stream_property/2 sub_atom/5 subsumes_term/2 term_variables/2 thread_create/3 thread_detach/1 "
    "thread_get_message/123 thread_peek_message/12 thread_property/2 thread_self/1 thread_send_message/2 "
    "thread_signal/2 throw/1 true/0 unify_with_occurs_check/2 var/1 with_mutex/2 write/12 write_canonical/12 "
    "write_term/23 writeq/12 "
    "end_of_file/0 exception/3 expand_answer/23 expand_query/4 file_search_path/2 forall/2 format/123 "
    "goal_expansion/24 library_directory/1 memberchk/2 message_hook/3 message_property/2 portray/1 print/1 "
    "non_terminal/1 "
    "prolog_file_type/2 prolog_load_file/2 rational/1 resource/23 start_tabling/3 string/1 style_check/1 "
    "table/1 term_expansion/24 thread_message_hook/3 writeln/1"
)
_RESERVED_SIGNATURES = {
    (name, int(arity)) for name, arities in (entry.split("/") for entry in _RESERVED.split()) for arity in arities
}
_INFIX_OPERATORS = {sign: sign for sign in (*COMPARISONS, "+", "-", "*", "/", "//", "mod", "**")} | {"<=": "=<"}
_LEFT_ASSOCIATIVE_GROUPS = (("+", "-"), ("*", "/", "//", "mod"))  # each of one priority


def is_reserved(signature: Signature) -> bool:
    """Return whether `signature` must be renamed. A name with no letter or digit may be an operator, such as `:-`."""
    name = signature[0]
    return signature in _RESERVED_SIGNATURES or name.startswith(("kbl_", "$")) or not any(map(str.isalnum, name))


@lru_cache(maxsize=1024)
def format_atom(text: str) -> str:
    if re.fullmatch("[a-z][a-zA-Z0-9_]*", text) and text not in _WORD_OPERATORS.split():
        return text
    characters = (
        "\\" + character if character in "\\'" else character if character.isprintable() else f"\\x{ord(character):x}\\"
        for character in text
    )
    return f"'{''.join(characters)}'"


def assign_variable_names(*terms: Term) -> dict[Var, str]:
    """Return a Prolog name for each variable: `_` for a singleton, else its own name if that is portable."""
    occurrence_counts = Counter(iter_variables(*terms))

    def choose_name(number: int, variable: Var) -> str:
        if occurrence_counts[variable] == 1:
            return "_"
        return variable.name if re.fullmatch("[A-Z][a-zA-Z0-9]*", variable.name) else f"V_{number}"

    return {variable: choose_name(number, variable) for number, variable in enumerate(occurrence_counts, 1)}


def format_term(term: Term, names: Mapping[Var, str] = frozendict()) -> str:
    """Return `term` in Prolog syntax, valid in argument position."""
    if isinstance(term, Var):
        return names.get(term, term.name)
    if isinstance(term, str):
        return format_atom(term)
    if not isinstance(term, Struct):
        text = repr(term)
        return text if "." in text else text.replace("e", ".0e")  # Prolog needs a point before an exponent
    if term.signature in ((CONS, 2), NIL.signature):
        items, tail = split_list(term)
        tail_text = "" if tail == NIL else f"|{format_term(tail, names)}"
        return f"[{', '.join(format_term(item, names) for item in items)}{tail_text}]"
    if _is_infix(term):
        return _format_operation(term, names)
    arguments = ", ".join(format_term(argument, names) for argument in term.args)
    return f"{format_atom(term.name)}({arguments})" if term.args else format_atom(term.name)


def _format_operation(term: Struct, names: Mapping[Var, str]) -> str:
    """Return an infix operation. A left-nested chain, such as a long sum, takes neither recursion nor parentheses."""

    def format_operand(operand: Term) -> str:
        return f"({format_term(operand, names)})" if _is_infix(operand) else format_term(operand, names)

    chain_operators = next((group for group in _LEFT_ASSOCIATIVE_GROUPS if term.name in group), ())
    reversed_parts = []
    while True:
        left, right = term.args
        reversed_parts += [format_operand(right), _INFIX_OPERATORS[term.name]]
        if not (_is_infix(left) and left.name in chain_operators):
            return " ".join([format_operand(left), *reversed(reversed_parts)])
        term = left


def _is_infix(term: Term) -> TypeGuard[Struct]:
    return isinstance(term, Struct) and len(term.args) == 2 and term.name in _INFIX_OPERATORS
