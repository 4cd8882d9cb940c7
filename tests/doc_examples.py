"""Runs the code blocks of a Markdown page, and compares what they print with what the page shows."""

import doctest
import re
import shlex
from pathlib import Path

import kbl

DOCTEST_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
KNOWN_LANGUAGES = ("console", "pycon", "python", "kbl", "csv", "text", "sh", "json", "toml", "lua", "sql")


def run_examples(page, cli):
    """Run the blocks in order. A block with a file name, after its language or in its first comment, is saved."""
    namespace = {"__name__": "__main__"}
    for language, file_name, block in re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        assert language in KNOWN_LANGUAGES
        file_name = file_name or "".join(re.findall(r"\A# (\S+\.kbl)\n", block))
        if file_name:
            Path(file_name).write_text(block, "utf-8")
        if language == "kbl":
            kbl.load(file_name) if file_name else kbl.loads(block)
        elif language == "console":
            run_console_block(block, cli)
        elif language == "python":
            exec(block, namespace)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, namespace, page.name, str(page), 0)
            assert not doctest.DocTestRunner(optionflags=DOCTEST_FLAGS).run(test, clear_globs=False).failed
            namespace = test.globs


def run_console_block(block, cli):
    """Run each `$ kbl ...` or `$ cat ...` line, which may redirect its input or output."""
    for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, _, expected = entry.partition("\n")
        words = shlex.split(command, comments=True)
        redirections = {}
        while words[-2:-1] in (["<"], [">"]):
            *words, operator, redirections[operator] = words
        if words[0] == "cat":
            actual = Path(words[1]).read_text("utf-8")
        else:
            result = cli(*words[1:], input=Path(redirections["<"]).read_bytes() if "<" in redirections else None)
            expects_error = "error:" in expected
            assert (result.exit_code == 2) == expects_error, f"{command}\n{result.stderr}"
            actual = result.output if expects_error else result.stdout
        if ">" in redirections:
            Path(redirections[">"]).write_text(actual, "utf-8")
        else:
            assert doctest.OutputChecker().check_output(expected, actual, DOCTEST_FLAGS), f"{command}\n{actual}"
