"""The experiments of both papers."""

import numpy as np

from graphstore import evaluate
from graphstore._utils.executors import open_workers
from graphstore.evaluation.context import EvaluationContext
from graphstore.evaluation.eigenpalm_study import run_eigenpalm_study, split_subjects
from graphstore.evaluation.rates import Bootstrap
from graphstore.evaluation.samples import read_samples
from graphstore.index.basis import fit_basis
from graphstore.matching.measures import MEASURE_NAMES
from graphstore.profiles import DEFAULT_PROFILE
from graphstore.sources.captures import read_source


def summarise_matchings(report):
    """Return each matching's pair count, or the reason why it was skipped."""
    return {row["name"]: row.get("pairs") or row["skipped"] for row in report["eigenpalm_study"]["matchings"]}


def test_split_subjects_uses_published_proportions():
    assert np.bincount(split_subjects(190, 0)).tolist() == [70, 90, 30]
    assert (split_subjects(190, 0) != split_subjects(190, 1)).any()


def test_basis_is_fitted_on_first_session_of_training_subjects(write_manifest):
    samples, _ = read_samples(read_source(write_manifest(), labelled=True).captures)
    with open_workers() as workers:
        context = EvaluationContext(DEFAULT_PROFILE, workers)
        samples = context.extract_templates(samples)
        study, basis = run_eigenpalm_study(context, samples, Bootstrap(4, 0), None, ["M1"])
    descriptors = [
        template.descriptor
        for template, label in zip(samples.templates, samples.labels, strict=True)
        if label.subject in study.training and label.session == "1"
    ]
    assert basis.digest == fit_basis(DEFAULT_PROFILE.descriptor, np.array(descriptors)).digest


def test_studies_report_expected_pair_counts_and_rates(write_manifest, tmp_path):
    manifest = write_manifest(subject_count=10, sample_count=3)
    report = evaluate(manifest, tmp_path / "out", mirror_axis="left-right")
    assert "M32" in (tmp_path / "out/report.html").read_text()

    eigenpalm_study = report["eigenpalm_study"]
    groups = [eigenpalm_study[group] for group in ("registered", "training", "unseen")]
    assert [len(group) for group in groups] == [4, 4, 2]
    assert len(set().union(*groups)) == 10
    # Eight palms are registered, and two of a palm's three images per session are enrolled. Within a session
    # the third image is the query. For the other session, and for mirrored and unseen palms, all three are.
    pair_counts_by_range = {
        range(1, 3): 8 * 2 * 1,
        range(3, 5): 8 * 2 * 3,
        range(5, 7): 8 * 2 * 7 * 1,
        range(7, 9): 8 * 2 * 7 * 3,
        range(9, 17): 4 * 2 * 3,
        range(17, 21): 4 * 2 * 3 * 1,
        range(21, 25): 4 * 2 * 3 * 3,
        range(25, 33): 4 * 2 * 2 * 3,
    }
    expected = {f"M{number}": count for numbers, count in pair_counts_by_range.items() for number in numbers}
    assert summarise_matchings(report) == expected
    m21 = eigenpalm_study["matchings"][20]
    assert (m21["gallery_session"], m21["query_session"], m21["hand"]) == (1, 2, "left")
    assert m21["genuine_pairs"] == 24
    assert m21["bgm"]["eer"]["value"] < 0.1 and m21["system"]["eer"]["value"] < 0.1
    assert m21["vector"]["eer"]["value"] < 0.45  # the basis is fitted on only eight palms

    vein_study = report["vein_study"]
    assert (vein_study["tuning"]["subjects"], vein_study["test_subjects"]) == (2, 8)
    assert {row["algorithm"] for row in vein_study["tuning"]["registration"]} == {1, 2}
    left_hand = vein_study["hands"]["left"]
    assert left_hand["pairs"] == {"within_session": 8 * 2 * 3, "across_sessions": 8 * 9, "impostor": 28 * 36}
    eers = left_hand["eer"]["across_sessions"]
    assert tuple(eers) == MEASURE_NAMES
    assert eers["s_e"]["value"] < 0.2 and eers["s_i"]["value"] < 0.5
    assert left_hand["spearman"][0][1] == left_hand["spearman"][1][0] > 0
    assert (left_hand["svm"]["folds"], len(left_hand["svm"]["pairings"])) == (4, 9)
    assert all(row["total"]["mean"] < 0.2 for row in left_hand["svm"]["pairings"])


def test_matchings_are_skipped_for_missing_session_or_hand(write_manifest, tmp_path):
    manifest = write_manifest(subject_count=5, session_count=1, hands=["left"])
    matchings = summarise_matchings(evaluate(manifest, tmp_path / "out", studies=True))
    assert matchings["M1"] == 2
    assert "one session" in matchings["M3"]
    assert "both hands" in matchings["M9"]
    assert "right hand" in matchings["M18"]


def test_matchings_are_skipped_without_mirror_axis_or_second_sample(write_manifest, tmp_path):
    manifest = write_manifest(subject_count=5, sample_count=1)
    matchings = summarise_matchings(evaluate(manifest, tmp_path / "out", studies=True))
    assert "mirror_axis" in matchings["M9"]
    assert "second image" in matchings["M1"]
    assert matchings["M3"] == 4


def test_studies_are_skipped_for_one_subject(write_manifest, tmp_path):
    report = evaluate(write_manifest(subject_count=1), tmp_path / "out", studies=True)
    assert "too few subjects" in summarise_matchings(report)["M1"]
    assert "four subjects" in report["vein_study"]["skipped"]
