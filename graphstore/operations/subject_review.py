"""The scoring step of the label checks for one subject, which precedes the vote."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..model.label import may_share_palm
from ..model.template import Template, TemplateMetadata
from ..storage.connection import Reader
from ..storage.repository import conflicts, listing
from .duplicate_search import DuplicateQuery
from .image_registry import ImageRegistry
from .label_checks import Scores, group_own_seqs
from .label_vote import Rejection
from .palm_clustering import PalmCluster, PalmClusterer, group_by_hand
from .stored_palms import find_stored_palms


@dataclass(frozen=True)
class SubjectTemplates:
    """One subject's pending templates, and the stored ones that concern them."""

    candidates: Sequence[TemplateMetadata]
    stored: Sequence[TemplateMetadata]  # of this subject
    stored_images: ImageRegistry  # includes every stored template of the candidates' images


@dataclass
class SubjectEvidence:
    """What the scores show about one subject's pending templates."""

    palms: list[PalmCluster] = field(default_factory=list)  # these enter the vote
    duplicate_pairs: list[tuple[int, int]] = field(default_factory=list)  # pending seqs, under two labels
    rejections: dict[PalmCluster, Rejection] = field(default_factory=dict)  # stored under another label


@dataclass(frozen=True)
class SubjectReviewer:
    """Gathers the evidence on each subject of a source. It is as thread-safe as `reader`."""

    reader: Reader | None  # None if there is no store
    clusterer: PalmClusterer
    pending_copies: Mapping[int, int]  # the seq of a pending copy under another label, by candidate's seq
    load_template: Callable[[int], Template]  # by seq

    def gather_evidence(self, subject: SubjectTemplates) -> SubjectEvidence:
        """Cluster the candidates, and find their duplicates under other labels."""
        checker, evidence = self.clusterer.checker, SubjectEvidence()
        stored = checker.select_searchable(subject.stored)
        own_seqs = group_own_seqs([*stored, *subject.candidates])
        clusters, disputed = [], set()
        for cluster in self.clusterer.cluster_strictly(subject.candidates):
            pairs, stored_seqs = [], set()
            for entry in cluster.candidates:
                for seq in self._find_duplicates(entry, own_seqs[entry.hand], len(cluster.candidates)):
                    if checker.gallery.is_pending(seq):
                        pairs.append((entry.seq, seq))
                    else:
                        stored_seqs.add(seq)
                if entry.seq in self.pending_copies:
                    pairs.append((entry.seq, self.pending_copies[entry.seq]))
            if duplicates := self._find_stored_duplicates(cluster, stored_seqs, subject.stored_images):
                opponent = PalmCluster(duplicates[0].hand, [], duplicates)
                evidence.rejections[cluster] = Rejection("duplicate_palm", [opponent])
                continue
            clusters.append(cluster)
            evidence.duplicate_pairs += pairs
            if pairs:
                disputed.add(cluster)

        # The palms under `unknown` need to be told apart only to check a named hand.
        if self.reader and any(cluster.hand != "unknown" for cluster in clusters):
            stored_palms = find_stored_palms(self.reader, checker, stored)
        else:
            stored_palms = group_by_hand(stored)
        evidence.palms = self.clusterer.merge_palms(clusters, stored_palms, disputed)
        return evidence

    def _find_duplicates(self, entry: TemplateMetadata, own_seqs: set[int], capture_count: int) -> Scores:
        template, probe = self.load_template(entry.seq), self.clusterer.render_probe(entry.seq)
        query = DuplicateQuery(
            probe, template.descriptor, template.kind, own_seqs, entry.seq, capture_count, template
        )
        checker = self.clusterer.checker
        return checker.confirm_duplicates(template, checker.search.find_suspects(query), own_seqs)

    def _find_stored_duplicates(
        self, cluster: PalmCluster, seqs: set[int], stored_images: ImageRegistry
    ) -> list[TemplateMetadata]:
        """Return the stored templates under other labels that have a member's image or one of `seqs`."""
        duplicates = [copy for entry in cluster.candidates if (copy := stored_images.find_other_label(entry))]
        if self.reader and seqs:
            different = conflicts.list_different_subjects(self.reader, [cluster.subject])
            # A concurrent relabelling may have given a template this label.
            duplicates += [
                entry
                for entry in listing.find_metadata(self.reader, seqs=seqs)
                if not may_share_palm(entry, cluster)
                and entry.subject not in different.get(cluster.subject, ())
            ]
        return duplicates
