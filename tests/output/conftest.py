"""Fixtures that run an export in each of its engines."""

import io
import os
import zipfile
from functools import partial
from pathlib import Path

import pytest
from output.export_runners import SQL_DIALECTS, predict_with_python, predict_with_sql
lazy import jpmml_evaluator
lazy from jpmml_evaluator.py4j import Py4JBackend
lazy from lxml import etree
lazy from py4j.java_gateway import JavaGateway


@pytest.fixture(params=SQL_DIALECTS)
def dialect(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")
    return request.param


@pytest.fixture(params=["python", *SQL_DIALECTS])
def run_export(request):
    """A function of a workbench, a result and rows, which returns the decision of an export for each row."""
    if request.param == "python":
        return predict_with_python
    if request.param == "postgres":
        request.getfixturevalue("postgres")
    return partial(predict_with_sql, request.param)


@pytest.fixture(scope="module")
def evaluate_pmml(program, require_module):
    """A function of a PMML text and rows, which returns a list for each output field, by its name."""
    require_module("jpmml_evaluator", "pip install --no-deps jpmml-evaluator")
    jars = sorted(Path(jpmml_evaluator.__file__).parent.glob("*/*.jar"))
    [model_jar] = [jar for jar in jars if jar.match("pmml-model-[0-9]*")]
    schema = etree.XMLSchema(etree.fromstring(zipfile.Path(model_jar, "pmml.xsd").read_bytes()))
    gateway = JavaGateway.launch_gateway(
        classpath=os.pathsep.join(map(str, jars)),
        javaopts=["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"],
        java_path=program("java"),
        die_on_exit=True,
        enable_auth=True,
    )
    backend = Py4JBackend(gateway)

    def evaluate_rows(text, rows):
        content = text.encode()
        document = etree.parse(io.BytesIO(content))
        schema.assertValid(document)
        evaluator = jpmml_evaluator.make_evaluator(content, backend, locatable=True)
        cells = [[cell.isoformat() if hasattr(cell, "isoformat") else cell for cell in row.values()] for row in rows]
        table = {"columns": list(rows[0]), "data": [list(column) for column in zip(*cells)]}
        results = jpmml_evaluator.PythonEvaluatorUtil.evaluateAll(backend, evaluator.javaEvaluator, table, None, 1)
        assert set(results["errors"] or ()) == set()
        columns = dict(zip(results["columns"], results["data"]))
        return {field.get("name"): columns[field.get("name")] for field in document.iterfind(".//{*}OutputField")}

    yield evaluate_rows
    gateway.shutdown()
