"""Printing of the answers to searches."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from . import output
from .options import FormatName

if TYPE_CHECKING:
    from graphstore import Answer, Decision


def print_answers(answers: Iterable[tuple[str, Answer]], output_format: FormatName) -> set[Decision]:
    """Print each (probe name, answer) as a JSON line or a row per candidate, and return the decisions."""
    decisions: set[Decision] = set()
    is_extrapolated = False

    def generate_rows() -> Iterator[output.Row]:
        nonlocal is_extrapolated
        for probe_name, answer in answers:
            decisions.add(answer.decision)
            is_extrapolated |= answer.extrapolated
            if output_format == "jsonl":
                yield {"probe": probe_name} | answer.to_dict()
            elif output_format == "csv":
                yield from _generate_csv_rows(probe_name, answer)
            else:
                yield from _generate_table_rows(probe_name, answer)

    output.print_rows(generate_rows(), output_format)
    if is_extrapolated:
        output.print_message(
            "Note: this rate is extrapolated: the calibration has too few impostor pairs to measure it."
        )
    return decisions


def _generate_table_rows(probe_name: str, answer: Answer) -> Iterator[output.Row]:
    """Yield a row per candidate. Only the first row has the probe's columns."""
    best = answer.candidates[0] if answer.candidates else None
    yield {
        "probe": probe_name,
        "decision": answer.decision,
        "subject": best.subject if best else None,
        "hand": best.hand if best else None,
        "score": best.score if best else None,
        "threshold": answer.threshold,
        "reason": answer.reason,
        "advice": " ".join(dict.fromkeys(code for image in answer.assessments for code in image.codes)),
    }
    for candidate in answer.candidates[1:]:
        yield {"subject": candidate.subject, "hand": candidate.hand, "score": candidate.score}


def _generate_csv_rows(probe_name: str, answer: Answer) -> Iterator[output.Row]:
    """Yield a row per candidate, or one row with empty candidate columns if there is none."""
    from graphstore import MEASURE_NAMES

    fields = answer.to_dict()
    # These columns come last, so that those of release 0.1.0 keep their positions.
    feedback = {"code": fields.pop("code"), "assessments": fields.pop("assessments")}
    for rank, candidate in enumerate(fields.pop("candidates") or [{}], 1):
        yield {
            "probe": probe_name,
            **fields,
            "rank": rank if candidate else None,
            **{key: candidate.get(key) for key in ("subject", "hand", "template", "score")},
            **candidate.get("measures", dict.fromkeys(MEASURE_NAMES)),
            **feedback,
        }
