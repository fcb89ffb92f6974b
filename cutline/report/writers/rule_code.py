"""Export the chosen rule of a study as source code."""

from cutline.report.codegen import CodeForms, verify_rule
from cutline.study.context import StudyContext


def generate_rule_code(study: StudyContext) -> CodeForms:
    """Return the chosen rule of `study` as Python, SQL and spreadsheet formulas, verified against its rows."""
    return study.cache(verify_rule, study.cases, study.rule).generate_forms(study.plan.dialect)
