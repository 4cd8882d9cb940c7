"""SQL that parses dates, times of day, timestamps and durations as kbl's readers do.

Each function takes trimmed, lower-case text, and returns an expression that is NULL if the text is malformed.
"""

from kbl.model.cell_formats import CellFormat
from kbl.model.times import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE
from kbl.output.exports._sql.engines import Steps, format_case
from kbl.output.exports._sql.text_steps import (
    DIGITS,
    LETTERS,
    map_wide_characters,
    partition,
    split_prefix,
    to_integer,
)

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH_NAME_WIDTH = len("september ")
_PADDED_MONTH_NAMES = "".join(f" {name}".ljust(_MONTH_NAME_WIDTH) for name in _MONTH_NAMES.split())
_WEEKDAYS = "('mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun')"
_ORDINAL_SUFFIXES = "('st', 'nd', 'rd', 'th')"
_PUNCTUATION = " ,./-"
_TO_ASCII = frozendict(map_wide_characters(DIGITS + _PUNCTUATION + ":+"))
_DATE_REPLACEMENTS = frozendict({"年": "-", "月": "-", "日": " ", **_TO_ASCII})
_SECONDS_BY_UNIT_NAMES = frozendict(
    {
        "'w', 'week', 'weeks'": 7 * SECONDS_PER_DAY,
        "'d', 'day', 'days'": SECONDS_PER_DAY,
        "'h', 'hr', 'hrs', 'hour', 'hours'": SECONDS_PER_HOUR,
        "'m', 'min', 'mins', 'minute', 'minutes'": SECONDS_PER_MINUTE,
        "'s', 'sec', 'secs', 'second', 'seconds'": 1,
    }
)
_DAYS_BEFORE_EPOCH = 719_469  # from 29 February of the year 0
_MICROSECOND_DIGITS = 6


def parse_date(steps: Steps, text: str, cell_format: CellFormat) -> str:
    """Return the days since 1970. A time of day after the date is ignored."""
    date_text, _ = _split_timestamp(steps, text)
    return steps.engine.to_double(_parse_calendar_date(steps, date_text, cell_format))


def parse_time(steps: Steps, text: str, cell_format: CellFormat) -> str:
    """Return the seconds since midnight."""
    text = steps.engine.replace_all(steps, text, _TO_ASCII)
    hours, rest = split_prefix(steps, "hours", text, DIGITS)
    lacks_minutes = f"SUBSTR(LTRIM({rest}), 1, 1) IN ('a', 'p')"  # as in 9am
    text = steps.define("clock", format_case([(lacks_minutes, f"{hours} || ':00' || {rest}")], text))
    seconds, fraction, zone = _parse_clock(steps, text)
    return format_case([(f"{zone} = ''", _add_fraction(steps, seconds, fraction))])


def parse_timestamp(steps: Steps, text: str, cell_format: CellFormat) -> str:
    """Return the seconds since 1970. The text must have a UTC offset if and only if `cell_format` has a zone."""
    date_text, clock_text = _split_timestamp(steps, text)
    days = _parse_calendar_date(steps, date_text, cell_format)
    clock_or_midnight = steps.define("clock", f"COALESCE(NULLIF({clock_text}, ''), '0:00')")
    seconds, fraction, zone = _parse_clock(steps, clock_or_midnight)
    offset = _parse_offset(steps, zone) if cell_format.zone else format_case([(f"{zone} = ''", "0")])
    return _add_fraction(steps, steps.define("seconds", f"{days} * {SECONDS_PER_DAY} + {seconds} - {offset}"), fraction)


def _split_timestamp(steps: Steps, text: str) -> tuple[str, str]:
    """Return the date, and the time of day, which starts with the digits before the first colon or is empty."""
    text = steps.engine.replace_all(steps, text, _DATE_REPLACEMENTS)
    head, tail = partition(steps, "head", text, ":")
    before_clock = steps.define("date", format_case([(f"{tail} = ''", head)], f"RTRIM({head}, '{DIGITS}')"))
    date_text = steps.define("date", f"RTRIM({before_clock}, 't, ')")
    return date_text, steps.define("clock", f"SUBSTR({text}, LENGTH({before_clock}) + 1)")


def _parse_calendar_date(steps: Steps, text: str, cell_format: CellFormat) -> str:
    """Return the days since 1970 of a date of up to three numbers, with words or punctuation between them."""
    without_weekday = f"LTRIM(LTRIM({text}, '{LETTERS}'), ', ')"
    text = steps.define("date", format_case([(f"SUBSTR({text}, 1, 3) IN {_WEEKDAYS}", without_weekday)], text))
    lead, text = split_prefix(steps, "lead", text, LETTERS + _PUNCTUATION)
    first, text = split_prefix(steps, "number", text, DIGITS)
    gap, text = split_prefix(steps, "gap", text, LETTERS + _PUNCTUATION)
    second, text = split_prefix(steps, "number", text, DIGITS)
    second_gap, third = split_prefix(steps, "gap", text, _PUNCTUATION)

    without_ordinal = format_case([(f"SUBSTR({gap}, 1, 2) IN {_ORDINAL_SUFFIXES}", f"SUBSTR({gap}, 3)")], gap)
    month_name = steps.define("name", f"RTRIM(LTRIM({lead} || {without_ordinal}, '{_PUNCTUATION}'), '{_PUNCTUATION}')")
    is_numeric = f"{lead} = '' AND {gap} = {second_gap} AND {gap} IN ('-', '/', '.', '. ')"
    layout = steps.define(
        "layout",
        format_case(
            [
                (f"{month_name} <> '' AND {second_gap} || {third} = ''", "'named'"),
                (f"{lead} || {gap} || {third} = '' AND LENGTH({first}) = 8", "'compact'"),
                (f"NOT ({is_numeric})", "NULL"),
                (f"LENGTH({first}) = 4", "'ymd'"),
                *_list_order_branches(first, second, gap, cell_format),
            ]
        ),
    )
    fields_by_layout = {
        "named": (second, _look_up_month(steps, month_name), first),
        "compact": (f"SUBSTR({first}, 1, 4)", f"SUBSTR({first}, 5, 2)", f"SUBSTR({first}, 7, 2)"),
        "ymd": (first, second, third),
        "dmy": (third, second, first),
        "mdy": (third, first, second),
    }
    year_text, month_text, day_text = (
        steps.define(field, format_case(zip((f"{layout} = '{name}'" for name in fields_by_layout), texts)))
        for field, texts in zip(("year", "month", "day"), zip(*fields_by_layout.values()))
    )
    year = steps.define("year", _parse_year(year_text, cell_format.first_year))
    month, day = steps.define("month", to_integer(month_text)), steps.define("day", to_integer(day_text))
    return _count_days(steps, year, month, day)


def _list_order_branches(first: str, second: str, gap: str, cell_format: CellFormat) -> list[tuple[str, str]]:
    """Return CASE branches for the order of the day and the month in a numeric date that ends with its year."""
    branches = [(f"{gap} LIKE '.%'", "'dmy'")]
    if cell_format.order:
        return [*branches, ("1 = 1", f"'{cell_format.order}'")]
    first, second = to_integer(first), to_integer(second)
    return [*branches, (f"{first} > 12 OR {first} = {second}", "'dmy'"), (f"{second} > 12", "'mdy'")]


def _look_up_month(steps: Steps, name: str) -> str:
    """Return the number, as text, of the month whose name starts with `name`, which has at least three letters."""
    index = steps.engine.find(f"'{_PADDED_MONTH_NAMES}'", f"' ' || {name}")
    number = f"({index} + {_MONTH_NAME_WIDTH - 1}) {steps.engine.integer_division} {_MONTH_NAME_WIDTH}"
    return format_case([(f"LENGTH({name}) >= 3", f"CAST({number} AS TEXT)")])


def _parse_year(text: str, first_year: int | None) -> str:
    branches = [(f"LENGTH({text}) = 4", to_integer(text))]
    if first_year is not None:
        branches.append((f"LENGTH({text}) = 2", f"{first_year} + ({to_integer(text)} + {-first_year % 100}) % 100"))
    return format_case(branches)


def _count_days(steps: Steps, year: str, month: str, day: str) -> str:
    """Return the days since 1970 of a Gregorian date. Years are counted from March, so a leap day comes last."""
    divide = steps.engine.integer_division
    is_leap_year = f"{year} % 4 = 0 AND ({year} % 100 <> 0 OR {year} % 400 = 0)"
    month_length = format_case(
        [(f"{month} IN (4, 6, 9, 11)", "30"), (f"{month} <> 2", "31"), (is_leap_year, "29")], "28"
    )
    is_valid = f"{year} > 0 AND {month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND {month_length}"
    years = steps.define("years", format_case([(f"{month} <= 2", f"{year} - 1")], year))
    days_before_year = f"365 * {years} + {years} {divide} 4 - {years} {divide} 100 + {years} {divide} 400"
    days_before_month = f"(153 * (({month} + 9) % 12) + 2) {divide} 5"  # five months from March have 153 days
    days = f"{days_before_year} + {days_before_month} + {day} - {_DAYS_BEFORE_EPOCH}"
    return steps.define("days", format_case([(is_valid, days)]))


def _split_clock(steps: Steps, text: str) -> tuple[str, str, str, str]:
    """Return the hours of `h:mm:ss.f`, the whole seconds of its `mm:ss`, its fraction's digits, and the text after."""
    engine = steps.engine
    hours_text, text = split_prefix(steps, "hours", text, DIGITS)
    clock, rest = split_prefix(steps, "clock", text, DIGITS + ":.,")
    clock, fraction = partition(steps, "clock", f"REPLACE({clock}, ',', '.')", ".")
    minutes = f"{to_integer(f'SUBSTR({clock}, 2, 2)')} * {SECONDS_PER_MINUTE}"
    seconds = format_case(
        [
            (f"{engine.matches(clock, ':[0-5][0-9]')} AND {fraction} = ''", minutes),
            (engine.matches(clock, ":[0-5][0-9]:[0-5][0-9]"), f"{minutes} + {to_integer(f'SUBSTR({clock}, 5)')}"),
        ]
    )
    fraction_digits = format_case([(f"LTRIM(SUBSTR({fraction}, 2), '{DIGITS}') = ''", f"SUBSTR({fraction}, 2)")])
    hours = steps.define("hours", to_integer(hours_text))
    return hours, steps.define("seconds", seconds), steps.define("fraction", fraction_digits), rest


def _parse_clock(steps: Steps, text: str) -> tuple[str, str, str]:
    """Return the whole seconds since midnight, the digits of their fraction, and the text of any zone."""
    hours, seconds, fraction, rest = _split_clock(steps, text)
    rest = steps.define("rest", f"REPLACE(REPLACE({rest}, ' ', ''), '.', '')")
    half_day = f"SUBSTR({rest}, 1, 2)"
    has_half_day = f"{half_day} IN ('am', 'pm')"
    hours_since_midnight = format_case(
        [
            (f"NOT {has_half_day} AND {hours} < 24", hours),
            (f"{half_day} = 'am' AND {hours} BETWEEN 1 AND 12", f"{hours} % 12"),
            (f"{half_day} = 'pm' AND {hours} BETWEEN 1 AND 12", f"{hours} % 12 + 12"),
        ]
    )
    total = steps.define("seconds", f"{hours_since_midnight} * {SECONDS_PER_HOUR} + {seconds}")
    return total, fraction, steps.define("zone", format_case([(has_half_day, f"SUBSTR({rest}, 3)")], rest))


def _parse_offset(steps: Steps, zone: str) -> str:
    """Return the seconds by which `z`, `+01` or `-05:30` is ahead of UTC."""
    signed_offset = steps.define("offset", f"REPLACE(REPLACE({zone}, 'utc', ''), 'gmt', '')")
    digits = steps.define("offset", f"REPLACE(SUBSTR({signed_offset}, 2), ':', '')")
    hours, minutes = to_integer(f"SUBSTR({digits}, 1, 2)"), to_integer(f"'0' || SUBSTR({digits}, 3)")
    size = f"{hours} * {SECONDS_PER_HOUR} + {minutes} * {SECONDS_PER_MINUTE}"
    size = steps.define("offset", format_case([(f"LENGTH({digits}) IN (2, 4)", size)]))
    return format_case(
        [
            (f"{zone} IN ('z', 'utc', 'gmt')", "0"),
            (f"{signed_offset} LIKE '+%'", size),
            (f"{signed_offset} LIKE '-%'", f"-{size}"),
        ]
    )


def _add_fraction(steps: Steps, whole: str, fraction: str) -> str:
    """Return the float nearest to the integer `whole` plus the decimal digits `fraction`, rounding only once."""
    to_double = steps.engine.to_double
    microseconds = to_double(f"'0.' || {fraction} || '0e{_MICROSECOND_DIGITS}'")
    scale = to_double(f"1e{_MICROSECOND_DIGITS}")
    return format_case(
        [
            (f"RTRIM({fraction}, '0') = ''", to_double(whole)),
            (f"{whole} >= 0", to_double(f"CAST({whole} AS TEXT) || '.' || {fraction}")),
        ],
        f"({whole} * {scale} + {microseconds}) / {scale}",
    )


def parse_duration(steps: Steps, text: str, cell_format: CellFormat) -> str:
    """Return the seconds. They are summed as whole microseconds, so that only the last division rounds."""
    text = steps.engine.replace_all(steps, text, _TO_ASCII)
    branches = [(f"{text} = '0'", "0"), (f"{text} LIKE '%:%'", _parse_clock_duration(steps, text))]
    microseconds = format_case(branches, _parse_unit_duration(steps, text))
    return f"{microseconds} / {steps.engine.to_double(f'1e{_MICROSECOND_DIGITS}')}"


def _to_microseconds(steps: Steps, amount: str) -> str:
    """Return a million times the decimal `amount`, or NULL if it is malformed."""
    is_decimal = f"{steps.engine.matches(amount, '[0-9]*')} AND {amount} NOT LIKE '%.%.%'"
    return format_case([(is_decimal, steps.engine.to_double(f"{amount} || 'e{_MICROSECOND_DIGITS}'"))])


def _split_sign(steps: Steps, text: str) -> tuple[str, str]:
    """Return the sign of `text` as 1 or -1, and the rest."""
    sign, rest = split_prefix(steps, "sign", text, "+-")
    return format_case([(f"{sign} IN ('', '+')", "1"), (f"{sign} = '-'", "-1")]), rest


def _parse_clock_duration(steps: Steps, text: str) -> str:
    """Return the microseconds of `36:15`, or of `-1 days +23:00:00`, in which the days have their own sign."""
    head, tail = partition(steps, "head", text, " day")
    day_sign, day_count = _split_sign(steps, steps.define("days", format_case([(f"{tail} = ''", "'0'")], head)))
    clock = steps.define("clock", format_case([(f"{tail} = ''", head)], f"LTRIM(SUBSTR({tail}, 5), 's, ')"))
    sign, clock = _split_sign(steps, clock)
    hours, seconds, fraction, rest = _split_clock(steps, clock)
    amount = steps.define(
        "amount", f"CAST({hours} * {SECONDS_PER_HOUR} + {seconds} AS TEXT) || '.' || {fraction} || '0'"
    )
    days = (
        f"{day_sign} * {to_integer(day_count)} * {steps.engine.to_double(f'{SECONDS_PER_DAY}e{_MICROSECOND_DIGITS}')}"
    )
    return format_case([(f"{rest} = ''", f"{days} + {sign} * {_to_microseconds(steps, amount)}")])


def _parse_unit_duration(steps: Steps, text: str) -> str:
    """Return the microseconds of `1h30m`, `2 weeks 3 days` or `p40dt1h`."""
    sign, text = _split_sign(steps, text)
    has_months = f"{text} LIKE '%m%t%' OR ({text} LIKE '%m%' AND {text} NOT LIKE '%t%')"
    iso_branches = [(f"{text} NOT LIKE 'p%'", text), (f"NOT ({has_months})", f"REPLACE(SUBSTR({text}, 2), 't', '')")]
    rest = amounts_text = steps.define("amounts", format_case(iso_branches))
    terms = []
    for _ in _SECONDS_BY_UNIT_NAMES:
        amount, rest = split_prefix(steps, "amount", rest, DIGITS + ".")
        unit, rest = split_prefix(steps, "unit", rest, LETTERS + ", ")
        unit_seconds = format_case(
            (f"TRIM(RTRIM({unit}, ', ')) IN ({names})", str(seconds))
            for names, seconds in _SECONDS_BY_UNIT_NAMES.items()
        )
        term = format_case([(f"{amount} || {unit} = ''", "0")], f"{_to_microseconds(steps, amount)} * {unit_seconds}")
        terms.append(steps.define("term", term))
    return format_case([(f"{amounts_text} <> '' AND {rest} = ''", f"{sign} * ({' + '.join(terms)})")])
