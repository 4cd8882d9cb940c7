"""What calamine does not report of an xlsx sheet: number formats, and formulas without a stored value."""

import io
import posixpath
import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree

from kbl.readers.text import Content

type CellIndex = tuple[int, int]  # the row and the column, from 0

_BUILT_IN_FORMATS = frozendict({"9": "0%", "10": "0.00%"})  # by numFmtId; the others change no value
_FORMAT_LITERAL = re.compile(r'"([^"]*)"|\\(.)')
_FORMAT_MODIFIER = re.compile(r"\[[^\]]*\]|[_*].")  # a colour or a locale, and padding
_CODE_FORMAT = re.compile(r"(?P<prefix>[^\W\d]*[-_ ]?\(?)(?P<digits>0[-0 ()]*0)")  # such as 0000 or ID-000-00
_PERCENT_SAMPLE_BYTES = 300_000  # the first rows show a column's unit
_ALPHABET_SIZE = 26


@dataclass(frozen=True)
class SheetDetails:
    code_formats: dict[CellIndex, str] = field(default_factory=dict)  # the cells whose format pads with zeros
    percent_cells: Collection[CellIndex] = ()  # among the first rows
    uncomputed_cells: dict[CellIndex, str] = field(default_factory=dict)  # formulas without a value, as in `B2`


def read_sheet_details(content: Content, sheet_name: str) -> SheetDetails:
    """Return the details of a sheet. They are empty for a workbook in another format than xlsx."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return SheetDetails()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return SheetDetails()
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        sheet_xml = archive.read(_find_sheet_path(archive, workbook, sheet_name))
        number_formats = _read_number_formats(archive)

    code_styles = {style: code for style, text in number_formats.items() if (code := _parse_code_format(text))}
    percent_styles = [style for style, text in number_formats.items() if "%" in _FORMAT_LITERAL.sub("", text)]
    is_recalculated_on_load = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    return SheetDetails(
        code_formats={index: code_styles[style] for index, style in _iter_styled_cells(sheet_xml, code_styles)},
        percent_cells={index for index, _ in _iter_styled_cells(sheet_xml[:_PERCENT_SAMPLE_BYTES], percent_styles)},
        uncomputed_cells=_find_uncomputed_cells(sheet_xml, is_recalculated_on_load),
    )


def format_code(number: int, code_format: str) -> str:
    """Return a non-negative `number` as a workbook shows it.

    >>> format_code(42, "0000"), format_code(12345, "0000"), format_code(1234, "ID-000-00")
    ('0042', '12345', 'ID-012-34')
    """
    prefix, *separators = code_format.split("0")
    digits = str(number).zfill(len(separators))
    excess_count = len(digits) - len(separators)
    return prefix + digits[:excess_count] + "".join(map(str.__add__, digits[excess_count:], separators))


def _find_sheet_path(archive: zipfile.ZipFile, workbook: ElementTree.Element, sheet_name: str) -> str:
    sheet = next(sheet for sheet in workbook.iterfind("{*}sheets/{*}sheet") if sheet.get("name") == sheet_name)
    relationship_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(element.attrib["Target"] for element in relationships if element.get("Id") == relationship_id)
    path = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")
    return next((name for name in archive.namelist() if name.lower().replace("\\", "/") == path.lower()), path)


def _read_number_formats(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return the format of positive numbers for each style index."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats_by_id = dict(_BUILT_IN_FORMATS) | {
        element.get("numFmtId", ""): element.get("formatCode", "") for element in styles.iterfind("{*}numFmts/*")
    }
    return {
        str(style_index): formats_by_id.get(style.get("numFmtId", ""), "").partition(";")[0]
        for style_index, style in enumerate(styles.iterfind("{*}cellXfs/*"))
    }


def _parse_code_format(number_format: str) -> str | None:
    """Return a format that pads an integer with zeros, without its quotes and escapes, or None for any other."""
    parts = _FORMAT_LITERAL.split(number_format)  # each unquoted part is followed by the two groups of a literal
    text = "".join(part or "" if index % 3 else _FORMAT_MODIFIER.sub("", part) for index, part in enumerate(parts))
    return text if _CODE_FORMAT.fullmatch(text) else None


def _iter_styled_cells(sheet_xml: bytes, styles: Collection[str]) -> Iterator[tuple[CellIndex, str]]:
    if not styles:
        return
    for match in re.finditer(rb' s="(%s)"' % "|".join(styles).encode(), sheet_xml):
        tag = sheet_xml[sheet_xml.rfind(b"<", 0, match.start()) : sheet_xml.find(b">", match.end())]
        if reference := _get_reference(tag):
            yield _parse_reference(reference), match[1].decode()


def _find_uncomputed_cells(sheet_xml: bytes, is_recalculated_on_load: bool) -> dict[CellIndex, str]:
    """Return the formulas that a library wrote without computing them. XlsxWriter stores 0 for each."""
    root_match = re.search(rb"<(\w+:)?worksheet", sheet_xml)
    prefix = (root_match and root_match[1]) or b""
    if b"</%sf>" % prefix not in sheet_xml:
        return {}
    formula_pattern = rb"<%sf(?: [^>]*)?(?:/>|>[^<]*</%sf>)\s*(?:<%sv>([^<]+))?" % (prefix, prefix, prefix)
    values = set(re.findall(formula_pattern, sheet_xml))
    has_placeholders = is_recalculated_on_load and values == {b"0"}
    if b"" not in values and not has_placeholders:
        return {}
    references = []
    for match in re.finditer(formula_pattern, sheet_xml):
        tag = sheet_xml[sheet_xml.rfind(b"<", 0, match.start()) : match.start()]
        is_empty_string = b't="str"' in tag
        if has_placeholders or not (match[1] or is_empty_string):
            references.append(_get_reference(tag))
    return {_parse_reference(reference): reference for reference in references if reference}


def _get_reference(cell_tag: bytes) -> str | None:
    match = re.search(rb' r="([A-Z]+[0-9]+)"', cell_tag)
    return match[1].decode() if match else None


def _parse_reference(reference: str) -> CellIndex:
    letters = reference.rstrip("0123456789")
    column_number = 0
    for letter in letters:
        column_number = column_number * _ALPHABET_SIZE + ord(letter) - ord("A") + 1
    return int(reference[len(letters) :]) - 1, column_number - 1
