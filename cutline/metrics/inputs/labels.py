"""Normalize label values, recognize missing ones, and determine the positive class."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from cutline.exceptions import AmbiguousInputError, InputError, SuggestedFix, join_truncated, quote_value
from cutline.utils.text import clean_text, normalize_name, parse_word_set

MISSING_LABELS = parse_word_set("na n/a n.a. #n/a <na> nan null missing ? . - -- – — \\n") | {""}

# These identify a case's class, but are not descriptive enough to be its display name.
_YES_LABELS = parse_word_set(
    "1 + true t yes y tak prawda sí si sì ja oui sim ano да wahr vrai verdadero vero pos present"
)
_NO_LABELS = parse_word_set(
    "0 -1 - false f no n nie fałsz nein nee nej non não nao ne нет falsch faux falso neg absent none"
)
_POSITIVE_LABELS = _YES_LABELS | parse_word_set("""positive sick ill disease diseased malignant cancer case
    cases patients abnormal infected
    detected reactive fraud fraudulent spam anomaly chory chora pozytywny dodatni krank positiv enfermo enferma
    positivo positiva malade positif malato doente maligno positief ziek""")
_NEGATIVE_LABELS = _NO_LABELS | parse_word_set("""negative healthy well no_disease benign no_cancer
    control controls normal uninfected
    not_detected non-reactive legitimate legit genuine not_fraud ham not_spam zdrowy zdrowa negatywny ujemny gesund
    negativ sano sana negativo negativa sain saine négatif saudável benigno negatief gezond""")
_WRAPPED_VALUE_PATTERN = re.compile(
    r"(?:tensor|array|tf\.tensor|np\.\w+)\(\[* *([^][(), ]+) *\]*(?:, *\w+=.*)?\)|\[+ *([^][, ]+) *\]+"
)


def normalize_label(value: object) -> str:
    """Return the canonical key of the label `value`.

    Equivalent spellings have the same key: Tak and TAK; 1, 1.0, 1e0, [1] and tensor(1).
    """
    text = normalize_name(str(value)).replace("−", "-")
    if match := _WRAPPED_VALUE_PATTERN.fullmatch(text):
        text = match[1] or match[2]
    if re.fullmatch(r"[+-]?\d{1,15}([.,]\d*)?(e[+-]?\d{1,2})?", text):
        return repr(float(text.replace(",", ".")) + 0.0).removesuffix(".0")
    return text


def normalize_group_name(value: object) -> str:
    """Return the canonical key of the group name `value`.

    Group names are not compared as numbers: 1.1 differs from 1.10, and 1 from 01. Only 1 and 1.0 are merged. NaN is
    blank.
    """
    return re.sub(r"^(-?\d+)\.0+$|^nan$", r"\1", normalize_name(str(value)))


@dataclass(frozen=True)
class LabelCount:
    """A label's display text and its number of cases."""

    text: str
    case_count: int

    def __str__(self) -> str:
        return f"{quote_value(self.text)} ({self.case_count:,})"


@dataclass(frozen=True)
class ClassSplit:
    """The labels of the positive class, of the negative class and of neither, each by normalized key."""

    positive: dict[str, LabelCount]
    negative: dict[str, LabelCount]
    excluded: dict[str, LabelCount]
    event_name: str = ""  # what a "yes" label means, such as "died"

    @property
    def class_names(self) -> tuple[str, str]:
        """The display names of the positive and the negative class."""
        positive, negative = _get_descriptive_name(self.positive), _get_descriptive_name(self.negative)
        if self.event_name and self.positive.keys() <= _YES_LABELS and self.negative.keys() <= _NO_LABELS:
            return _build_event_class_names(self.event_name)
        if self.event_name and self.positive.keys() <= _NO_LABELS and self.negative.keys() <= _YES_LABELS:
            return _build_event_class_names(self.event_name)[::-1]
        # One label against several others.
        if not positive and len(self.positive) == 1 and len(self.negative.keys() - _NO_LABELS) > 1:
            [label] = self.positive.values()
            positive = label.text if len(label.text) > 2 else f"class {label.text}"
        return positive or "positive", negative or (f"not {positive}" if positive else "negative")


def _build_event_class_names(event_name: str) -> tuple[str, str]:
    """Return `event_name` and its negation, such as "died" and "not died", or "disease" and "no disease"."""
    base_name = re.sub("^(is|has|had) ", "", event_name)
    if negation_match := re.fullmatch("(?i)(?:not|no|non) (.+)", base_name):
        return base_name, negation_match[1]
    is_adjective = re.match(r"(?i)is |(\w+(ed|ive|ant|ous|ble)|sick|ill|dead)\b", event_name)
    return base_name, f"{'not' if is_adjective else 'no'} {base_name}"


def _get_descriptive_name(labels: Mapping[str, LabelCount]) -> str | None:
    if len(labels) != 1:
        return None
    [(key, label)] = labels.items()
    is_descriptive = (
        key not in _YES_LABELS | _NO_LABELS and 1 < len(key) <= 24 and any(letter.isalpha() for letter in key)
    )
    return label.text if is_descriptive else None


def drop_missing_labels(
    label_counts: Mapping[str, LabelCount], retained_labels: Sequence[object] = ()
) -> dict[str, LabelCount]:
    """Return `label_counts` without the missing-value markers.

    `retained_labels` are never dropped, nor is "-" if there is also a "+".
    """
    retained_keys = {normalize_label(value) for value in retained_labels} | ({"-"} if "+" in label_counts else set())
    return {key: label for key, label in label_counts.items() if key not in MISSING_LABELS or key in retained_keys}


def infer_polarity(key: str) -> bool | None:
    """Return True if `key` is a known positive label, False if it is a known negative one, and otherwise None."""
    return True if key in _POSITIVE_LABELS else False if key in _NEGATIVE_LABELS else None


def find_known_labels(labels: Mapping[str, LabelCount], is_positive: bool) -> list[str]:
    """Return the keys of `labels` that are known positive labels, or known negative ones if not `is_positive`.

    The result is empty if there are other numeric codes: among 1 and 2, a 1 does not imply the positive class.
    """
    has_other_codes = any(key.lstrip("-").isdigit() and infer_polarity(key) is None for key in labels)
    return [] if has_other_codes else [key for key in labels if infer_polarity(key) is is_positive]


def split_classes(
    label_counts: Mapping[str, LabelCount],
    positive: Sequence[object] = (),
    negative: Sequence[object] = (),
    retained_labels: Sequence[object] = (),
) -> ClassSplit:
    """Split `label_counts` into classes as `positive` and `negative` specify, or else by the known labels.

    `retained_labels` are not treated as missing. Raise `AmbiguousInputError` if the positive class cannot be inferred.
    """
    labels = drop_missing_labels(label_counts, [*positive, *negative, *retained_labels])
    labels_text = join_truncated([str(label) for label in labels.values()])
    if not labels:
        raise InputError("No row has a label. Choose another label column.", "label")
    if len(labels) == 1:
        raise InputError(f"There is only one class, {labels_text}. A threshold needs both positive and negative cases.")
    positive_keys, negative_keys = (
        {normalize_label(value) for value in positive},
        {normalize_label(value) for value in negative},
    )
    for value in (*positive, *negative):
        if normalize_label(value) not in labels:
            raise InputError(f"No row has the label {quote_value(value)}. The labels are {labels_text}.")
    if conflicting_keys := positive_keys & negative_keys:
        raise InputError(
            f"The label {quote_value(labels[min(conflicting_keys)].text)} cannot be both positive and negative."
        )
    if not positive_keys and negative_keys and len(labels) == len(negative_keys) + 1:
        positive_keys = labels.keys() - negative_keys
    if not positive_keys:
        positive_keys = set(find_known_labels(labels, True)) - negative_keys
        is_ambiguous = any(infer_polarity(key) is None for key in labels.keys() - negative_keys)
        # A third distinct word is often a typo, such as "si" truncated from "sick".
        is_ambiguous |= (
            len(labels.keys() - negative_keys) > 2 and not labels.keys() - negative_keys <= _YES_LABELS | _NO_LABELS
        )
        if is_ambiguous or not positive_keys or positive_keys == labels.keys() or {"0", "-1"} <= labels.keys():
            candidates = labels.values() if len(labels) == 2 else ()
            fixes = [
                SuggestedFix(label.text, {"positive": (label.text,)}, f"{label.case_count:,} cases")
                for label in candidates
            ]
            raise AmbiguousInputError(
                f"Which of the labels {labels_text} is the positive class, the one to find?", "positive", fixes
            )
    negative_keys = negative_keys or labels.keys() - positive_keys
    if not negative_keys:
        raise InputError(f"Every label is marked positive: {labels_text}. Leave at least one as negative.")
    key_sets = (positive_keys, negative_keys, labels.keys() - positive_keys - negative_keys)
    positives, negatives, excluded = ({key: label for key, label in labels.items() if key in keys} for keys in key_sets)
    return ClassSplit(positives, negatives, excluded)


def is_binary(labels: Mapping[str, LabelCount]) -> bool:
    """Return whether `labels` form at most two classes, counting all spellings of yes and of no as two."""
    return len(labels) <= 2 or (labels.keys() <= _YES_LABELS | _NO_LABELS and not {"0", "-1"} <= labels.keys())


def sort_naturally(keys: Iterable[str]) -> list[str]:
    """Sort `keys` as models order their classes: numbers by value, then words alphabetically."""
    return sorted(keys, key=lambda key: (0, float(key), "") if re.fullmatch(r"-?\d+(\.\d+)?", key) else (1, 0.0, key))


def count_labels(
    texts: Sequence[str], case_counts: Sequence[int], key_function: Callable[[str], str] = normalize_label
) -> dict[str, LabelCount]:
    """Sum `case_counts` over the `texts` that have the same key under `key_function`.

    Each label takes the text of its most frequent spelling, and the labels are ordered by that frequency, descending.
    """
    merged: dict[str, LabelCount] = {}
    for text, count in sorted(zip(texts, case_counts, strict=True), key=lambda pair: (-pair[1], pair[0])):
        if count:
            previous = merged.get(key_function(text), LabelCount(clean_text(text), 0))
            merged[key_function(text)] = LabelCount(previous.text, previous.case_count + count)
    return merged
