"""What a query of a Prolog file imports."""

import subprocess
import sys


def test_plain_query_of_a_prolog_file_does_not_import_lark(tmp_path):
    (path := tmp_path / "facts.pl").write_text("p(a). p(a).\n")
    script = (
        "import kbl, sys; print(*kbl.load(sys.argv[1]).query('aggregate_all(count, p(X), N)'), 'lark' in sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    assert process.stdout == "{'N': 2} False\n"
