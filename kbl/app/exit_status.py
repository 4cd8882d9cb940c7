"""The exit statuses of the `kbl` command."""

SUCCESS = 0
NEGATIVE_RESULT = 1  # the rule sets differ, a file is not formatted, or a case has no answer
BAD_INPUT = 2
INCONCLUSIVE = 3  # the search budget was exhausted
INTERRUPTED = 130  # 128 + SIGINT, as in a shell
