"""A slow verb shows a progress bar on a terminal even if it reports no progress itself, and Ctrl-C removes the bar."""

import os
import sys

import pexpect
import pytest

SHOW_CURSOR = "\x1b[?25h"
SCRIPT = """
import time, types, kbl
from kbl.app.cli import main

def block(*arguments, **options):
    while True:  # a signal that another thread receives does not end a sleep
        time.sleep(0.05)

kbl.Workbench.check = {replacement}
main()
"""
SLOW_REPORT = "lambda self: types.SimpleNamespace(problems=[], ok=True, to_dict=None, format_text=block)"


@pytest.mark.parametrize(
    ("replacement", "status"), [("block", "running check"), (SLOW_REPORT, "formatting the output")]
)
def test_slow_verb_shows_a_bar_until_it_is_interrupted(replacement, status):
    arguments = ["-c", SCRIPT.format(replacement=replacement), "check", "tennis"]
    environment = os.environ | {"TERM": "xterm"}
    with pexpect.spawn(sys.executable, arguments, env=environment, encoding="utf-8", timeout=60) as process:
        process.expect_exact(status)
        process.sendintr()
        for text in (SHOW_CURSOR, "interrupted", pexpect.EOF):
            process.expect_exact(text)
    assert process.exitstatus == 130
