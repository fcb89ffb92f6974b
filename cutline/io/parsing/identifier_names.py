"""Regular expressions for the names of identifier columns. Each must match an entire normalized column name."""

# What one row may describe.
CASE_NOUN = r"(patient|subject|case|user|sample|record|customer|transaction)"
# Any identifier, which is therefore neither a score nor a label.
IDENTIFIER = rf"(.* )?(id|uuid)|id .*|{CASE_NOUN} ?(id|number|no|nr)|pid|mrn|pesel|barcode|accession|patient|subject"
ROW_NUMBER = r"(.* )?(no|nr)|nr .*|index|idx|row( ?(id|number|index|names?))?|lp|inst|unnamed: \d+|index level \d+|"
# An identifier that is kept when rows are concatenated, unlike a row number.
CASE_ID = r"(sample|specimen|patient|subject|participant|case)( ?(id|name|no|number))?"

_PERSON_NOUN = (
    r"(patient|pat|pt|subject|subj|usubj|participant|person|individual|customer|client|user|member|pacjent|paciente)"
)
PERSON_ID = rf"{_PERSON_NOUN} ?(id|uid|number|num|no|nr|code|key)|(id|nr) {_PERSON_NOUN}a?|mrn|pid|pesel"
SUBJECT_ID = r"(patient|subject|usubj|participant) ?(id|number|no)|mrn|pesel"
GENERIC_ID = "id|record id"
# The candidates for the cluster column, most likely first.
CLUSTER_IDS = (r"(patient|subject|usubj) ?id|mrn|pesel", PERSON_ID, rf"{_PERSON_NOUN}( name)?", GENERIC_ID)

FOLD = r"(cv )?(resample|fold|repeat|repetition|iteration)s?( (id|no|number))?"
RESAMPLING_INDEX = "row ?(index|ids?)"
# Exact names, not patterns. caret, mlr3 and tidymodels repeat their values in each repetition of cross-validation.
RESAMPLING_INDEX_NAMES = ("rowIndex", "row_ids", ".row")
