"""Searches and changes that run at the same time."""

import logging
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from graphstore import NotFound, Store, extract, generate_palm_image


def test_search_sees_every_enrolment_acknowledged_before_it(store, server_uri, tmp_path):
    with Store.open(tmp_path / "other", create=True, uri=server_uri) as other:

        def enrol_and_identify(palm):
            writer, reader = (store, other) if palm % 2 else (other, store)
            writer.enrol(generate_palm_image(palm), str(palm))
            return reader.identify(generate_palm_image(palm, 2)).match.subject

        with ThreadPoolExecutor(6) as executor:
            assert list(executor.map(enrol_and_identify, range(30))) == list(map(str, range(30)))
    assert store.check() == []


def test_concurrent_ingests_add_each_image_once(store, server_uri, tmp_path, palm_directory):
    with (
        Store.open(tmp_path / "other", create=True, uri=server_uri) as other,
        ThreadPoolExecutor(2) as executor,
    ):
        summaries = list(
            executor.map(lambda writer: writer.ingest(palm_directory / "manifest.csv"), [store, other])
        )
    assert sum(summary.added for summary in summaries) == store.info().templates == 48


def test_searches_stay_correct_during_deletions_relabellings_and_erasures(store, caplog):
    """Palm n is only ever enrolled as subject `n` or `n-renamed`. Palms 0 and 1 are never changed."""
    palms = range(6)
    references = {
        palm: [extract(generate_palm_image(palm, 1, sample)) for sample in (1, 2, 3)] for palm in palms
    }
    probes = {palm: extract(generate_palm_image(palm, 2)) for palm in palms}
    is_finished = threading.Event()

    def enrol_palm(palm):
        for template in references[palm]:
            store.enrol(template, str(palm), "left")

    def search_until_finished(seed):
        rng, search_count = random.Random(seed), 0
        while not is_finished.is_set():
            palm = rng.choice(palms)
            answer = store.identify(probes[palm], top=6)
            assert answer.match.subject.startswith(str(palm)) if answer else palm >= 2
            assert all(entry.subject and entry.template for entry in store.entries())
            try:
                assert not store.verify(probes[0], str(palm)) or palm == 0
            except NotFound:
                assert palm >= 2
            search_count += 1
        return search_count

    for palm in palms:
        enrol_palm(palm)
    rng = random.Random(0)
    with ThreadPoolExecutor(3) as executor:
        searches = [executor.submit(search_until_finished, seed) for seed in range(3)]
        try:
            for _ in range(20):
                palm = rng.choice(palms[2:])
                store.relabel(str(palm), to_subject=f"{palm}-renamed")
                assert store.delete(f"{palm}-renamed", defer=True) == 3
                assert not store.identify(probes[palm])
                if rng.random() < 0.3:
                    store.compact()
                enrol_palm(palm)
        finally:
            is_finished.set()
        assert all(search.result() > 0 for search in searches)
    warnings = [record.message for record in caplog.records if record.levelno >= logging.WARNING]
    assert [message for message in warnings if "damaged" in message] == []
    assert [store.identify(probes[palm]).match.subject for palm in palms] == list(map(str, palms))
    assert store.check() == []
