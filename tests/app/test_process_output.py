"""Output of the `kbl` process under failing streams, signals and foreign encodings."""

import codecs
import os
import signal
import stat
import subprocess
import sys

import pytest

from kbl.support.files import write_atomically

resource = pytest.importorskip("resource")

KBL = [sys.executable, "-m", "kbl"]
FILE_SIZE_LIMIT = 100
RULES = "attribute n: number\nattribute c: {no, yes}\nrules r for c {\n  [n > 5] -> yes\n  else -> no\n}\n"
INTERRUPTED_WRITE = """
import pathlib, signal, sys
from kbl.support.files import write_atomically

def iter_chunks():
    yield b"new"
    signal.raise_signal(int(sys.argv[1]))

signal.signal(int(sys.argv[1]), signal.SIG_DFL)
write_atomically(pathlib.Path("out.csv"), iter_chunks())
"""


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_SIZE_LIMIT, FILE_SIZE_LIMIT))


@pytest.mark.parametrize(
    "command",
    ["predict r.kbl --on f.csv", "predict r.kbl --on f.csv --json", "export r.kbl --to json", "fmt -", "--help"],
)
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_partial_write_to_standard_output_is_an_error(tmp_path, command, unbuffered):
    (tmp_path / "r.kbl").write_text(RULES)
    (tmp_path / "f.csv").write_text("n\n" + "7\n" * 50)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    with (tmp_path / "out").open("wb") as output:
        process = subprocess.run(
            [*KBL, *command.split()],
            cwd=tmp_path,
            env=environment,
            input=(RULES * 2).encode(),
            stdout=output,
            stderr=subprocess.PIPE,
            preexec_fn=limit_file_size,
            check=False,
        )
    assert process.returncode == 2
    assert process.stderr.decode().splitlines()[-1] == "<stdout>: error: File too large"


def test_closed_standard_output_is_an_error():
    process = subprocess.run([*KBL, "list"], stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1), check=False)
    assert (process.returncode, process.stderr) == (2, b"<stdout>: error: Bad file descriptor\n")


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_termination_removes_the_temporary_file(tmp_path, signal_number):
    (tmp_path / "out.csv").write_text("old")
    process = subprocess.run([sys.executable, "-c", INTERRUPTED_WRITE, str(signal_number)], cwd=tmp_path, check=False)
    assert process.returncode == -signal_number
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_temporary_file_is_private_and_the_mode_is_preserved(tmp_path, mode):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(mode)
    os.utime(path, (0, 0))

    def iter_chunks():
        [temporary_path] = tmp_path.glob(".kbl-*")
        assert stat.S_IMODE(temporary_path.stat().st_mode) == 0o600
        yield b"new"

    write_atomically(path, iter_chunks())
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)
    assert path.stat().st_mtime > 0


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("byte_order_mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_fmt_preserves_line_endings_and_encoding(cli, tmp_path, line_ending, byte_order_mark, encoding):
    def encode(text):
        return byte_order_mark + text.replace("\n", line_ending).encode(encoding)

    content = encode("# größe\nattribute   n:number\n")
    expected = encode("# größe\nattribute n: number\n")
    (tmp_path / "a.kbl").write_bytes(content)
    assert cli("fmt", "a.kbl").exit_code == 0
    assert (tmp_path / "a.kbl").read_bytes() == expected
    assert cli("fmt", "--check", "a.kbl").exit_code == 0
    assert cli("fmt", "-", input=content).stdout_bytes == expected


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems reject names that are not Unicode")
def test_argument_that_is_not_utf8_is_named_as_the_cause(cli, tmp_path):
    name = os.fsdecode("größe".encode("latin-1"))
    (tmp_path / f"{name}.csv").write_text("größe,y\na,p\nb,q\n", encoding="utf-8")
    for options in (["--output", "g.kbl"], [], ["--target", name]):
        result = cli("init", f"{name}.csv", *options)
        assert result.exit_code == 2
        assert "is not valid UTF-8" in result.stderr
        assert r"gr\xf6\xdfe" in result.stderr
    assert not (tmp_path / "g.kbl").exists()
    assert cli("learn", f"{name}.csv", "--with", "id3").exit_code == 0
