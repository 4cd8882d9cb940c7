"""Conversion of ARFF's `date` cells, whose format is a pattern of Java's SimpleDateFormat."""

import re
from dataclasses import replace
from datetime import datetime, time

from kbl.model.attributes import Attribute, Kind
from kbl.model.cell_formats import CellFormat
from kbl.readers.raw import RawColumn

EPOCH_TEXT = "1970-01-01T00:00"

_JAVA_FIELD = re.compile(r"'(?P<literal>[^']*)'|(?P<letter>[A-Za-z])(?P=letter)*|%")
_DIRECTIVES_BY_FIELD = frozendict({"yy": "%y", "MMMM": "%B", "MMM": "%b", "EEEE": "%A", "%": "%%"})
_DIRECTIVES_BY_LETTER = frozendict(
    y="%Y", M="%m", d="%d", D="%j", E="%a", H="%H", h="%I", m="%M", s="%S", S="%f", a="%p", Z="%z", X="%z", z="%Z"
)
_DATE_DIRECTIVE = re.compile("%[YymBbdj]")


def convert_dates(column: RawColumn, attribute: Attribute, java_format: str) -> RawColumn:
    """Return `column` with unambiguous texts, declared as dates, times or timestamps according to its cells."""
    strptime_format = _JAVA_FIELD.sub(_translate_field, java_format)
    texts = column.texts or ()
    instants = [_parse_instant(text, strptime_format) for text in texts]
    known_instants = [instant for instant in instants if instant is not None]
    has_zone = any(instant.tzinfo for instant in known_instants)
    if strptime_format and not _DATE_DIRECTIVE.search(strptime_format):
        kind = Kind.TIME
    elif has_zone or any(instant.time() != time() for instant in known_instants):
        kind = Kind.TIMESTAMP
    else:
        kind = Kind.DATE
    has_century = "%y" not in strptime_format
    return replace(
        column,
        texts=[
            _format_instant(instant, kind, has_century) if instant else text for text, instant in zip(texts, instants)
        ],
        declared_attribute=replace(attribute, kind=kind, cell_format=CellFormat(zone="utc" if has_zone else None)),
    )


def _translate_field(field: re.Match[str]) -> str:
    if field["literal"] is not None:
        return field["literal"].replace("%", "%%") or "'"
    return _DIRECTIVES_BY_FIELD.get(field[0]) or _DIRECTIVES_BY_LETTER.get(field["letter"], field[0])


def _parse_instant(text: str, strptime_format: str) -> datetime | None:
    """Return the instant, or None if `text` does not match. An empty format means ISO 8601."""
    try:
        if not strptime_format or text == EPOCH_TEXT:
            return datetime.fromisoformat(text)
        return datetime.strptime(text, strptime_format)
    except ValueError, re.error:
        return None


def _format_instant(instant: datetime, kind: Kind, has_century: bool) -> str:
    """Return ISO 8601 text, except that a two-digit year stays one, so that its century has to be declared."""
    date_text = instant.date().isoformat() if has_century else f"{instant:%d-%b-%y}"
    time_text = instant.timetz().isoformat()
    return {Kind.DATE: date_text, Kind.TIME: time_text}.get(kind, f"{date_text} {time_text}")
