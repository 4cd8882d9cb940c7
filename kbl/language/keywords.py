"""The keywords of the language, for messages, completion and highlighting. A test compares them with the grammar."""

# The words that start a statement.
KEYWORDS = (
    *("kbl", "include", "attribute", "target", "key", "ignore", "weights", "immutable", "examples", "facts"),
    *("positive", "negative", "operational", "never", "rules", "clauses", "model", "provenance", "payoffs"),
    *("network", "decision", "case"),
)

# The phrases inside a statement, by the terminal of the grammar that matches them.
INNER_KEYWORDS = frozendict(
    _FROM=("from",),
    _FOR=("for",),
    _SHEET=("sheet",),
    _ENCODING=("encoding",),
    _HEADER=("header",),
    NO_HEADER=("no header",),
    _NOTE=("note",),
    ELSE=("else",),
    IN=("in", "not in"),
    IS_KNOWN=("is known", "is unknown"),
    OR_UNKNOWN=("or unknown",),
)

# The words in the body of each block whose model type has a parser of its own.
BODY_KEYWORDS = frozendict(
    network=("variable", "given", "require", "forbid"),
    decision=("variable", "sample", "given", "choice", "chance", "else"),
)
