"""Define the SQL dialects, which differ mainly in how they distinguish a number from NaN or other text."""

from collections.abc import Callable
from dataclasses import dataclass

from cutline.report.codegen.expression import NUMERAL_PATTERN


def _make_doubling_quoter(quote_character: str) -> Callable[[str], str]:
    return lambda text: quote_character + text.replace(quote_character, 2 * quote_character) + quote_character


def _make_backslash_quoter(quote_character: str) -> Callable[[str], str]:
    escapes = str.maketrans({"\\": "\\\\", quote_character: "\\" + quote_character, "\n": "\\n", "\r": "\\r"})
    return lambda text: quote_character + text.translate(escapes) + quote_character


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The syntax of one SQL engine. In the templates, {0} is an SQL expression."""

    name: str
    quote_identifier: Callable[[str], str]
    quote_string: Callable[[str], str]
    text_type: str
    number_template: str  # casts a number or a numeral to a float, and a missing-value marker to NULL
    # Casts any value to a float or NULL. None if `number_template` already accepts only NUMERAL_PATTERN.
    strict_number_template: str | None = None
    is_text_template: str  # tests whether the value has a text type
    character_template: str = "CHR({code_point})"
    exact_text_template: str = "{0}"  # makes text compare by code point
    # Converts a timezone-aware timestamp to the time zone {1}. None if the engine has no such type.
    local_time_template: str | None = None
    maximum_function: str = "GREATEST"
    has_concat_operator: bool = True
    substitutes_variables: bool = False  # whether the engine expands ${name}, even inside quotes

    @property
    def title(self) -> str:
        """The display title of code in this dialect, such as "SQL for DuckDB"."""
        return f"SQL for {self.name}"


DIALECTS = {
    dialect.name.lower(): dialect
    for dialect in (
        Dialect(
            name="PostgreSQL",
            quote_identifier=_make_doubling_quoter('"'),
            quote_string=_make_doubling_quoter("'"),
            text_type="TEXT",
            number_template=f"CAST(SUBSTRING(CAST({{0}} AS TEXT) FROM '({NUMERAL_PATTERN})') AS DOUBLE PRECISION)",
            is_text_template="CAST(PG_TYPEOF({0}) AS TEXT) IN ('text', 'character varying', 'character')",
            local_time_template="({0} AT TIME ZONE {1})",
        ),
        Dialect(
            name="DuckDB",
            quote_identifier=_make_doubling_quoter('"'),
            quote_string=_make_doubling_quoter("'"),
            text_type="TEXT",
            number_template="NULLIF(TRY_CAST({0} AS DOUBLE), 'NaN')",
            strict_number_template=f"TRY_CAST(REGEXP_EXTRACT(CAST({{0}} AS TEXT), '{NUMERAL_PATTERN}') AS DOUBLE)",
            is_text_template="TYPEOF({0}) = 'VARCHAR'",
            local_time_template="({0} AT TIME ZONE {1})",
        ),
        Dialect(
            name="SQLite",
            quote_identifier=_make_doubling_quoter(
                "`"
            ),  # in double quotes, a misspelt column would be taken as a string
            quote_string=_make_doubling_quoter("'"),
            text_type="TEXT",
            number_template="IIF(CAST({0} AS REAL) = {0}, CAST({0} AS REAL), NULL)",
            is_text_template="TYPEOF({0}) = 'text'",
            character_template="CHAR({code_point})",
            maximum_function="MAX",
        ),
        Dialect(
            name="MySQL",
            quote_identifier=_make_doubling_quoter("`"),
            quote_string=_make_doubling_quoter("'"),
            text_type="CHAR",
            number_template=f"IF({{0}} REGEXP '{NUMERAL_PATTERN}', {{0}} + 0E0, NULL)",
            is_text_template="CHARSET({0}) <> 'binary'",
            character_template="_utf8mb4 X'{utf8}'",
            exact_text_template="CAST({0} AS BINARY)",  # the default collation ignores accents
            has_concat_operator=False,
        ),
        Dialect(
            name="Spark",
            quote_identifier=_make_doubling_quoter("`"),
            quote_string=_make_backslash_quoter("'"),
            text_type="STRING",
            number_template="NANVL(TRY_CAST({0} AS DOUBLE), NULL)",
            strict_number_template=f"TRY_CAST(REGEXP_EXTRACT(CAST({{0}} AS STRING), '{NUMERAL_PATTERN}', 0) AS DOUBLE)",
            is_text_template="TYPEOF({0}) = 'string'",
            character_template="CAST(X'{utf8}' AS STRING)",
            local_time_template="CONVERT_TIMEZONE({1}, {0})",
            substitutes_variables=True,
        ),
        Dialect(
            name="BigQuery",
            quote_identifier=_make_backslash_quoter("`"),
            quote_string=_make_backslash_quoter("'"),
            text_type="STRING",
            number_template="IF(IS_NAN(SAFE_CAST({0} AS FLOAT64)), NULL, SAFE_CAST({0} AS FLOAT64))",
            strict_number_template=f"IF(REGEXP_CONTAINS(CAST({{0}} AS STRING), '{NUMERAL_PATTERN}'), "
            f"SAFE_CAST({{0}} AS FLOAT64), NULL)",
            is_text_template="TYPEOF({0}) = 'STRING'",
            local_time_template="DATETIME({0}, {1})",
        ),
    )
}
