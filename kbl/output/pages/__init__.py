"""The Jinja environment of the HTML templates, with its filters, tests and globals. Every value is escaped."""

from functools import cache

lazy import jinja2

from kbl.analysis.numeric_diff_result import NumericDiff
from kbl.evaluation.validation import drift, text_format
from kbl.evaluation.validation.baseline import count_covered
from kbl.model.opaque_models import OpaqueModel
from kbl.model.protocols import SupportsDiff, SupportsNumericRules, SupportsProve, get_tree
from kbl.model.rounded_numbers import format_rounded
from kbl.model.text_format import format_percent, format_rule_numbers
from kbl.output import display_text
from kbl.output.pages.charts import CHART_SIZE
from kbl.output.pages.confusions import list_confusions
from kbl.output.pages.drift_bins import pool_bins
from kbl.output.pages.plot import make_plot
from kbl.output.pages.residual_charts import make_residual_charts
from kbl.output.tree_outline import make_outline
from kbl.probability.protocols import SupportsInfer
from kbl.support.text_layout import format_count
from kbl.tasks.significance import format_p_value


@cache
def get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: display_text.escape_control_characters(value) if type(value) is str else value,
    )
    filters = (
        display_text.format_amount,
        display_text.unescape_names,
        display_text.format_conditions,
        display_text.format_class_counts,
        display_text.format_formula,
        format_count,
        format_rounded,
        text_format.format_rmse_interval,
        format_percent,
        count_covered,
        format_rule_numbers,
        text_format.format_rate,
        text_format.format_interval,
        format_p_value,
    )
    environment.filters.update({function.__name__: function for function in filters})
    functions = (
        display_text.is_weight,
        get_tree,
        make_outline,
        make_plot,
        make_residual_charts,
        list_confusions,
        pool_bins,
        text_format.select_checks,
    )
    environment.globals.update({function.__name__: function for function in functions})
    environment.globals.update(CHART_SIZE=CHART_SIZE, MODERATE_PSI=drift.MODERATE_PSI, LARGE_PSI=drift.LARGE_PSI)
    environment.tests["rule_set"] = lambda result: isinstance(result, SupportsDiff)
    environment.tests["numeric_rule_set"] = lambda result: isinstance(result, SupportsNumericRules)
    environment.tests["numeric_diff"] = lambda diff: isinstance(diff, NumericDiff)
    environment.tests["network"] = lambda result: isinstance(result, SupportsInfer)
    environment.tests["opaque"] = lambda result: isinstance(result, OpaqueModel)
    environment.tests["clause_set"] = lambda result: isinstance(result, SupportsProve)
    return environment
