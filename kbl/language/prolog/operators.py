"""Prolog's operator table, which an `op/3` directive may extend."""

from kbl.model.operators import Precedence

MAX_PRIORITY = 1200
OPERATOR_TYPES = ("xfx", "xfy", "yfx", "fy", "fx", "xf", "yf")

_STANDARD_OPERATORS = (
    (1200, "xfx", ":- --> =>"),
    (1200, "fx", ":- ?-"),
    (1150, "fx", "dynamic discontiguous initialization meta_predicate module_transparent multifile public table"),
    (1100, "xfy", "; |"),
    (1050, "xfy", "-> *->"),
    (1000, "xfy", ","),
    (900, "fy", r"\+ tnot"),
    (700, "xfx", r"< = =.. =@= \=@= =:= =< == =\= > >= @< @=< @> @>= \= \== as is"),
    (500, "yfx", r"+ - /\ \/ xor"),
    (400, "yfx", "* / // mod rem div << >>"),
    (200, "xfx", "**"),
    (200, "xfy", "^ :"),
    (200, "fy", "- + \\"),
)


class OperatorTable:
    """The prefix, infix and postfix operators of one source, by name."""

    def __init__(self) -> None:
        self.prefix: dict[str, Precedence] = {}
        self.infix: dict[str, Precedence] = {}
        self.postfix: dict[str, Precedence] = {}
        for priority, operator_type, names in _STANDARD_OPERATORS:
            for name in names.split():
                self.define_operator(priority, operator_type, name)

    def define_operator(self, priority: int, operator_type: str, name: str) -> None:
        """Define an operator as `op/3` does. Priority 0 removes it."""
        left, _, right = operator_type.partition("f")
        operators = self.infix if left and right else self.postfix if left else self.prefix
        if priority == 0:
            operators.pop(name, None)
            return
        max_left, max_right = (priority if side == "y" else priority - 1 for side in (left, right))
        operators[name] = Precedence(priority, max_left, max_right)
