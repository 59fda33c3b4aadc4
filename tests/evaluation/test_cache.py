"""The template cache."""

import sqlite3
from contextlib import closing, nullcontext
from dataclasses import replace

import numpy as np
import pytest

from graphstore import InputError, evaluate, extract
from graphstore.evaluation.cache import open_cache


def evaluate_and_count_extractions(manifest, **options):
    extractions = []

    def open_stage(stage):
        return nullcontext(lambda done, total: extractions.append(stage == "Extracting"))

    return evaluate(manifest, progress=open_stage, **options), sum(extractions)


def test_cache_is_reused_only_for_same_profile(write_manifest, tmp_path):
    manifest, cache = write_manifest(subject_count=1), tmp_path / "cache"
    report, extraction_count = evaluate_and_count_extractions(manifest, cache=cache)
    assert extraction_count == 8
    assert evaluate_and_count_extractions(manifest, cache=cache) == (report, 0)
    assert evaluate_and_count_extractions(manifest, cache=cache, profile="paper")[1] == 8


def test_malformed_cache_row_is_extracted_again(write_manifest, tmp_path):
    manifest, cache = write_manifest(subject_count=1), tmp_path / "cache"
    report = evaluate(manifest, cache=cache)
    with closing(sqlite3.connect(cache)) as connection, connection:
        connection.execute("UPDATE templates_1 SET xy = x'00' WHERE rowid = 1")
    assert evaluate_and_count_extractions(manifest, cache=cache) == (report, 1)


def test_cache_keeps_alternatives(evaluation_directory, tmp_path):
    first, second = (extract(evaluation_directory / f"001/left/session1/{sample}.png") for sample in (1, 2))
    with open_cache(tmp_path / "cache") as cache:
        cache.put_template(replace(first, alternatives=(replace(second, sha256=first.sha256),)), "settings")
        [alternative] = cache.get_template(first.sha256, "settings").alternatives
    np.testing.assert_array_equal(alternative.graph.xy, second.graph.xy)


def test_cache_reads_format_1(evaluation_directory, tmp_path):
    template = extract(evaluation_directory / "001/left/session1/1.png")
    graph = template.graph
    arrays = (template.descriptor, graph.xy, graph.edges, graph.path_xy, graph.path_start)
    row = (template.sha256, "default/1 None None", "default/1", template.kind, float(template.quality))
    with closing(sqlite3.connect(tmp_path / "cache")) as connection, connection:
        connection.execute(
            "CREATE TABLE templates_1 (sha256, recipe, extractor, kind, quality, descriptor, xy, edges, "
            "path_xy, path_start, PRIMARY KEY (sha256, recipe))"
        )
        connection.execute(
            "INSERT INTO templates_1 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*row, *(array.tobytes() for array in arrays)),
        )
    with open_cache(tmp_path / "cache") as cache:
        cached = cache.get_template(template.sha256, "default/1 None None")
    assert (cached.kind, cached.quality, cached.extractor) == (template.kind, template.quality, "default/1")
    np.testing.assert_array_equal(cached.descriptor, template.descriptor)
    for name in ("xy", "edges", "path_xy", "path_start"):
        np.testing.assert_array_equal(getattr(cached.graph, name), getattr(graph, name))


@pytest.mark.parametrize("name", ["corrupt", "missing/cache", "."])
def test_unusable_cache_raises_input_error(write_manifest, tmp_path, name):
    (tmp_path / "corrupt").write_bytes(b"junk" * 100)
    with pytest.raises(InputError, match="cannot be used") as error:
        evaluate(write_manifest(), cache=tmp_path / name)
    assert error.value.parameters == ("cache",)
