"""The section that ranks the candidate scores by AUC."""

from cutline.exceptions import join_truncated
from cutline.report.document.elements import Cell, ReportTable, Row, Section, build_estimate_cell, format_estimate
from cutline.study.context import StudyContext
from cutline.study.score_ranking import CandidateScore, rank_candidate_scores
from cutline.utils.number_format import format_decimal


def build_ranking_section(study: StudyContext) -> Section:
    """Build the report section that ranks the candidate scores of `study`."""
    ranking, cases = rank_candidate_scores(study), study.cases
    candidates, unusable_columns = ranking.candidates, ranking.unusable_columns

    def build_row(candidate: CandidateScore) -> Row:
        details = [f"{'lower' if candidate.lower_is_positive else 'higher'} is {cases.class_names[0]}"]
        details += (
            [f"{candidate.case_count:,} cases"]
            if len({ranked_candidate.case_count for ranked_candidate in candidates}) > 1
            else []
        )
        details += ["in use"] if candidate.name == cases.score_name else []
        return Row(
            [
                Cell(candidate.name, "; ".join(details), is_detail_required=True),
                build_estimate_cell(candidate.auc, format_decimal),
            ],
            key=candidate.name,
        )

    rows = list(map(build_row, candidates))
    best_candidate, notes = candidates[0], ["Under each AUC is its 95% interval."]
    lead = (
        f"{best_candidate.name} is the only score here. Its AUC is "
        f"{format_estimate(best_candidate.auc, format_decimal)}."
    )
    if len(candidates) > 1:
        lead = (
            f"Of {len(candidates)} possible scores, {best_candidate.name} has the highest AUC: "
            f"{format_estimate(best_candidate.auc, format_decimal)}."
        )
        notes.append(
            "Each other score is shown in its better direction, which flatters a useless one; so does picking the best."
        )
    notes += (
        [
            f"Not ranked, as their cells raise a question: {join_truncated(unusable_columns)}. Choose one under "
            f"Change columns."
        ]
        if unusable_columns
        else []
    )
    return Section("Scores ranked", lead, [ReportTable(["Score", "AUC"], rows)], notes)
