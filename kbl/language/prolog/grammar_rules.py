"""Translation of grammar rules (`-->`) to clauses, with a difference list for the input."""

from collections.abc import Callable, Container
from dataclasses import dataclass

from kbl.model.terms import CONS, NIL, Struct, Term, Var, append_arguments, make_list, split_list


@dataclass(frozen=True)
class GrammarTranslator:
    make_variable: Callable[[], Var]
    strings: Container[str]  # the atoms that were written in double quotes, and so stand for their character codes

    def translate_rule(self, head: Term, body: Term) -> tuple[Term, Term]:
        """Return the head and the body of the clause for `head --> body`."""
        start, end = self.make_variable(), self.make_variable()
        return append_arguments(head, start, end), self.translate_body(body, start, end)

    def translate_body(self, body: Term, start: Term, end: Term) -> Term:
        """Return the goal that holds if `body` describes the items from the list `start` up to its suffix `end`."""
        if isinstance(body, str) and body in self.strings:
            body = make_list(map(ord, body))
        middle = self.make_variable()
        match body:
            case Struct("," | "->", (first, second, *otherwise)):
                parts = [self.translate_body(first, start, middle), self.translate_body(second, middle, end)]
                return Struct(body.name, (*parts, *(self.translate_body(part, start, end) for part in otherwise)))
            case Struct(";", branches):
                return Struct(";", tuple(self.translate_body(branch, start, end) for branch in branches))
            case Struct("not", (negated,)):
                goal: Term = Struct("not", (self.translate_body(negated, start, middle),))
            case Struct("{}", (goal,)) | ("!" as goal):
                pass
            case Struct() if body.name in (CONS, NIL.name):
                return Struct("=", (start, make_list(split_list(body)[0], end)))
            case _:
                return append_arguments(body, start, end)
        return Struct(",", (goal, Struct("=", (start, end))))
