"""Candidates' graphs that are fetched only if their measures are read."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from .._utils.forks import ProcessLocal
from ..errors import NotFound, StoreUnavailable
from ..model.graph import VeinGraph
from ..storage.connection import Database
from ..storage.repository import templates


class DeferredGraphs:
    """The graphs of `seqs`, fetched together on first use."""

    def __init__(self, database: Database, seqs: Sequence[int]) -> None:
        self._database = database
        self._seqs = seqs
        self._graphs: dict[int, VeinGraph] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {"_graphs": self.fetch_all()}

    def fetch_all(self) -> dict[int, VeinGraph]:
        """Return the graphs that still exist, by seq."""
        if self._graphs is None:
            fetched = templates.fetch_templates(self._database, self._seqs)
            self._graphs = {stored.seq: stored.template.graph for stored in fetched}
        return self._graphs

    def get_graph(self, seq: int) -> VeinGraph:
        """Return one graph, or raise NotFound."""
        if (graph := self.fetch_all().get(seq)) is None:
            raise NotFound("This candidate's template is damaged, or has been deleted since the search.")
        return graph


class DeferredGraphRegistry:
    """Tracks a store's live `DeferredGraphs`, so that answers stay readable after it is closed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = ProcessLocal(threading.Lock)
        self._items: WeakSet[DeferredGraphs] = WeakSet()

    def defer_graphs(self, seqs: Sequence[int]) -> DeferredGraphs:
        """Return the graphs of `seqs`, not yet fetched."""
        item = DeferredGraphs(self._database, seqs)
        with self._lock.get():
            self._items.add(item)
        return item

    def fetch_pending(self) -> None:
        """Fetch the graphs of every answer that is still referenced, if the database responds."""
        with self._lock.get():
            items, self._items = list(self._items), WeakSet()
        with suppress(StoreUnavailable):
            for item in items:
                item.fetch_all()
