"""`recall` reads the values of a case in their attributes' cell formats, and takes times and durations."""

from datetime import UTC, datetime, time, timedelta

import pandas as pd
import pytest

import kbl

pytestmark = pytest.mark.filterwarnings("ignore::kbl.KblWarning")


@pytest.mark.parametrize(
    ("first", "second", "unseen", "expected_answer"),
    [
        ("7%", "8%", "9%", "0.09"),
        ("1.200,50", "1,234", "2,125", "2.125"),
        ("25/03/2021", "04/03/2021", "05/03/2021", "2021-03-05"),
        ("9:30", "23:10", "08:05", "08:05"),
        ("2024-03-04T09:15+01:00", "2024-03-04T10:15+01:00", "2024-03-04T11:15+01:00", "2024-03-04T10:15"),
    ],
)
def test_case_and_answer_are_read_once_in_the_cell_format(cli, tmp_path, first, second, unseen, expected_answer):
    (tmp_path / "t.csv").write_text(f'x,y\n"{first}","{first}"\n"{second}","{second}"\n')

    def run_recall(value, *options):
        return cli("recall", "t.csv", "--memory", "m.db", "--case", f'x="{value}"', *options)

    assert "from the examples" in run_recall(second).stderr
    assert run_recall(unseen).exit_code == 1
    run_recall(unseen, "--answer", unseen)
    assert run_recall(unseen).stdout.strip() == expected_answer


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([time(9, 30), time(8, 5)], "8:05"),
        ([timedelta(days=2), timedelta(hours=36)], "1d12h"),
        ([datetime(2024, 3, 4, 9), datetime(2024, 3, 4, 10)], "2024-03-04 10:00"),
        ([datetime(2024, 3, 4, 9, tzinfo=UTC), datetime(2024, 3, 4, 10, tzinfo=UTC)], "2024-03-04T11:00+01:00"),
    ],
)
def test_times_and_durations_match_as_objects_and_as_text(values, text):
    workbench = kbl.load(pd.DataFrame({"x": values, "y": ["first", "second"]}))
    assert [workbench.recall({"x": value}).answer for value in (*values, text)] == ["first", "second", "second"]


def test_python_number_is_not_read_with_a_decimal_comma():
    workbench = kbl.load(pd.DataFrame({"x": ["1.200,50", "1,234"], "y": ["first", "second"]}))
    assert workbench.recall({"x": 1.234}).answer == "second"
