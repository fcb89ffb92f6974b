"""Access to the exported rule in a given SQL dialect."""

from dataclasses import replace


def generate_dialect_sql(study, dialect):
    return [*replace(study, plan=replace(study.plan, dialect=dialect)).code().values()][1]
