"""PMML 4.4 export: the document around the model of a rule set."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.sax.saxutils import unescape

from kbl.model.attributes import KINDS_IN_SECONDS, Attribute, Kind
from kbl.output.exports._pmml.elements import (
    make_element,
)
from kbl.output.exports._pmml.fields import FieldBuilder
from kbl.output.exports._pmml.functions import select_definitions
from kbl.output.exports._pmml.models import make_model, make_target_field
from kbl.output.exports._request import ExportRequest
from kbl.output.exports._requirements import collect_requirements
from kbl.support.diagnostics import warn

_NAMESPACE = "http://www.dmg.org/PMML-4_4"
_NON_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPED_CONTENT = re.compile(r"(?<=>)[^<>&\]\r]*+[&\]][^<>\r]*+(?=<)")


def write(request: ExportRequest) -> str:
    decisions = request.require_decision_list(request.require_single_result())
    requirements = collect_requirements(request, decisions)
    for attribute in requirements.input_attributes:
        _warn_about_cells(attribute)
    fields = FieldBuilder(request, requirements)
    model = make_model(decisions, fields)
    data_fields = [*fields.data_fields, make_target_field(decisions)]
    transformations = [*select_definitions(fields.derived_fields), *fields.derived_fields]
    document = make_element(
        "PMML",
        make_element("Header", make_element("Application", name="kbl"), description="Exported by kbl."),
        make_element("DataDictionary", *data_fields, numberOfFields=len(data_fields)),
        make_element("TransformationDictionary", *transformations),
        model,
        xmlns=_NAMESPACE,
        version="4.4",
    )
    return _serialize(request, document)


def _warn_about_cells(attribute: Attribute) -> None:
    """Warn if an evaluator needs the cells of `attribute` in another form than the training table had."""
    cell_format = attribute.cell_format
    if attribute.kind is Kind.DURATION:
        warn(f"PMML has no durations: give {attribute.name!r} as a number of seconds")
    elif attribute.kind in KINDS_IN_SECONDS:
        warn(f"PMML reads {attribute.name!r} in ISO form without a zone, and drops any fraction of a second")
    elif attribute.numeric and cell_format:
        warn(f"PMML does not parse the format {cell_format} of {attribute.name!r}: give plain numbers or ISO dates")


def _serialize(request: ExportRequest, document: Element) -> str:
    document = _copy_tree(document)
    ElementTree.indent(document)
    text = ElementTree.tostring(document, "unicode")
    if match := _NON_XML_CHARACTER.search(text):
        feature = f"a name or value that holds the character U+{ord(match[0]):04X}"
        raise request.make_unsupported_error(feature, "export to python instead")
    text = _ESCAPED_CONTENT.sub(_convert_to_cdata, text)
    text = text.replace("\r", "&#13;")  # a parser would read it as a line feed
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _convert_to_cdata(match: re.Match[str]) -> str:
    """Return an element's content in one piece. The evaluator PMML4S keeps only what follows the last entity or `]`."""
    content = unescape(match[0])
    return match[0] if "]]>" in content else f"<![CDATA[{content}]]>"


def _copy_tree(element: Element) -> Element:
    """Return a copy in which no element has two parents, since each holds its own indentation."""
    copy = Element(element.tag, element.attrib)
    copy.text = element.text
    copy.extend(map(_copy_tree, element))
    return copy
