"""A loaded Prolog file is never overwritten with kbl's syntax."""

import pytest

import kbl


def test_saving_to_a_prolog_file_is_refused(tmp_path):
    path = tmp_path / "facts.pl"
    path.write_text("p(a).\n")
    with pytest.raises(kbl.KblError, match="read back as Prolog"):
        kbl.load(path).save(path)
    assert path.read_text() == "p(a).\n"
