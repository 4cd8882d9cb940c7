"""The source formatter and the `fmt` verb."""

import pytest

from kbl.language.formatter import format_source
from kbl.session.sources import get_bundled_lessons

UNFORMATTED_TEXT = """

kbl  1
attribute   size:{small<large}   # ordered
attribute n:integer -5 .. 9#range
attribute t: {
a:{b,c}, # group
d}
attribute f=-n*( 2- n )/max(n,-1)



examples   {
size,n
small,1
   large   ,  "2"
}
p(a,1).   q(X):-p(X,Y),
 # why not
 Y>0 , not  r([X|_]).
operational p / 2
rules r for size{
[n>1] [t  not  in{b,d}or   unknown]->small(small:2,large:1)
      else->large
  }
# the end"""

FORMATTED_TEXT = """kbl 1
attribute size: {small < large}  # ordered
attribute n: integer -5..9       #range
attribute t: {
  a: {b, c},  # group
  d}
attribute f = -n * (2 - n) / max(n, -1)

examples {
  size,  n
  small, 1
  large, "2"
}
p(a, 1). q(X) :- p(X, Y),
    # why not
    Y > 0, not r([X | _]).
operational p/2
rules r for size {
  [n > 1][t not in {b, d} or unknown] -> small (small: 2, large: 1)
  else -> large
}
# the end
"""


def test_formatting_changes_white_space_and_preserves_comments():
    assert format_source(UNFORMATTED_TEXT, "") == FORMATTED_TEXT
    assert format_source(FORMATTED_TEXT, "") == FORMATTED_TEXT


@pytest.mark.parametrize("name", get_bundled_lessons())
def test_the_lessons_are_formatted(name):
    text = get_bundled_lessons()[name].read_text("utf-8")
    assert format_source(text, name) == text


def test_check_changes_nothing_and_fmt_rewrites(cli, tmp_path):
    file = tmp_path / "k.kbl"
    file.write_text(UNFORMATTED_TEXT)
    check_result = cli("fmt", "--check", "k.kbl")
    assert (check_result.exit_code, check_result.stdout, file.read_text()) == (1, "k.kbl\n", UNFORMATTED_TEXT)
    assert (cli("fmt", "k.kbl").exit_code, file.read_text()) == (0, FORMATTED_TEXT)
    assert cli("fmt", "--check", "k.kbl").exit_code == 0


@pytest.mark.parametrize("text", ["p(a,b)\nq(c).", "kbl  3\np(a,b)."])
def test_unparsable_file_is_not_modified(cli, tmp_path, text):
    file = tmp_path / "k.kbl"
    file.write_text(text)
    assert (cli("fmt", "k.kbl").exit_code, file.read_text()) == (2, text)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_fmt_preserves_the_file_encoding(cli, tmp_path, encoding):
    file = tmp_path / "k.kbl"
    file.write_bytes(("examples {\na,b\n" + "1,是\n2,否\n" * 50 + "}\n").encode(encoding))
    assert cli("fmt", file).exit_code == 0
    assert file.read_bytes() == ("examples {\n  a, b\n" + "  1, 是\n  2, 否\n" * 50 + "}\n").encode(encoding)
