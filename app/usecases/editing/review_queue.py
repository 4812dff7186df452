"""Active learning: ranks tags for review, and selects the most informative photos for one tag."""

import math
import random
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from app.catalog.assignments import training_queries
from app.catalog.assignments.decisions import set_decisions
from app.catalog.assignments.precedence import get_effective_thresholds
from app.catalog.change_set import ChangeSet
from app.catalog.photos.queries import PhotoRow, get_photo_rows
from app.catalog.tags.repository import load_tree
from app.usecases.formatting import format_count
from app.usecases.library import Library
from app.usecases.maintenance.settings import get_settings
from app.usecases.tagging.scoring_context import ScoringContext, build_scoring_context
from engine.errors import TagwrightError
from engine.records import DEFAULT_STRICTNESS, PhotoRef, TaggingResult
from engine.similarity.retrieval import rank_by_examples
from trainer.active_learning import compute_similarity_scores, select_queries
from trainer.review_priority import SUFFICIENT_POSITIVE_COUNT, compute_review_priority

#: Small, because labels help more when spread over many tags, and each page uses the previous one.
PAGE_SIZE = 6
MAX_PAGE_SIZE = 200
#: Without a cooldown, a tag that the user asked for would get several pages in a row.
TAG_COOLDOWN_PAGES = 3
DEFAULT_TAG_LIMIT = 20
#: A page is selected from up to this many photos per source: uncertain suggestions, photos similar
#: to the positives, and a random sample. Up to as many existing labels condition the selection.
POOL_SIZE = 200
#: Tags are ranked on a sample of photos, so that the time does not grow with the library.
RANKING_SAMPLE_SIZE = 5000


@dataclass(frozen=True, slots=True)
class ReviewCandidate:
    """A tag to review. `uncertain_count` estimates the photos with an uncertain suggestion."""

    tag_id: int
    name: str
    uncertain_count: int
    reason: str


@dataclass(frozen=True, slots=True)
class ReviewItem:
    """A photo to label. `score` is None if the model does not know the tag.

    `likely` is the prediction after conditioning on the existing labels.
    """

    photo_id: int
    path: str
    score: float | None
    likely: bool


def rank_review_tags(
    library: Library, limit: int | None = DEFAULT_TAG_LIMIT
) -> list[ReviewCandidate]:
    """Return up to `limit` tags by descending priority: requested, corrected or uncertain ones."""
    with library.catalog.read() as connection:
        tree, thresholds = load_tree(connection), get_effective_thresholds(connection)
        scored_ids = training_queries.get_scored_photo_ids(connection)
        if not scored_ids:
            return []
        sample_ids = random.Random(0).sample(scored_ids, min(RANKING_SAMPLE_SIZE, len(scored_ids)))
        sampled_counts = training_queries.count_uncertain_suggestions(connection, sample_ids)
        label_counts = training_queries.count_labels_by_tag(connection)
        decision_counts = training_queries.count_decisions_by_tag(connection)
    candidates, priorities = [], {}
    for tag in tree:
        positive_count, negative_count = label_counts.get(tag.id, (0, 0))
        label_count = positive_count + negative_count
        if thresholds[tag.id] == math.inf or label_count >= len(scored_ids):
            continue
        uncertain_count = round(sampled_counts.get(tag.id, 0) * len(scored_ids) / len(sample_ids))
        counts = decision_counts.get(tag.id, training_queries.DecisionCounts())
        # Files bring hundreds of keywords, such as "2012", that the user never asked to train.
        is_requested = counts.manual_positives > 0 or (
            tag.user_defined and tag.suggestable and not (tag.built_in and positive_count)
        )
        needs_examples = positive_count < SUFFICIENT_POSITIVE_COUNT and (
            is_requested or (positive_count > 1 and not tag.suggestable)
        )
        priorities[tag.id] = compute_review_priority(
            uncertain_count,
            label_count,
            counts.answers,
            needs_examples=needs_examples,
            # A correction shows that the tag matters to the user. An answer in Review does not.
            is_important=is_requested or counts.manual_negatives > 0,
        )
        if priorities[tag.id]:
            reason = _format_reason(uncertain_count, positive_count, negative_count, needs_examples)
            name = tree.get_short_name(tag.id)
            candidates.append(ReviewCandidate(tag.id, name, uncertain_count, reason))
    candidates.sort(key=lambda candidate: (-priorities[candidate.tag_id], candidate.name))
    return candidates[:limit]


def _format_reason(
    uncertain_count: int, positive_count: int, negative_count: int, needs_examples: bool
) -> str:
    if needs_examples and positive_count:
        return f"only {format_count(positive_count, 'example')} so far"
    if needs_examples and not uncertain_count:
        return "0 examples so far"
    reason = f"unsure about {format_count(uncertain_count, 'photo')}"
    if negative_count and uncertain_count:
        reason += f", rejected on {negative_count:,}"
    return reason


class ReviewQueue:
    """Rotates through the tags during one review, omitting `skipped_tag_ids`."""

    def __init__(self, library: Library, skipped_tag_ids: Iterable[int] = ()) -> None:
        self._library = library
        self.skipped_tag_ids = set(skipped_tag_ids)
        #: By tag id, the photos that the user is not sure about. They are not offered again.
        self.unsure_photo_ids: dict[int, frozenset[int]] = defaultdict(frozenset)
        self._recent_tag_ids: deque[int] = deque(maxlen=TAG_COOLDOWN_PAGES)

    def get_next_page(self, size: int = PAGE_SIZE) -> tuple[int, list[ReviewItem]] | None:
        """Return the id of the next tag and up to `size` photos, or None if no tag has any."""
        recency = {tag_id: rank for rank, tag_id in enumerate(self._recent_tag_ids, start=1)}
        ranked_ids = [tag.tag_id for tag in rank_review_tags(self._library, limit=None)]
        for tag_id in sorted(ranked_ids, key=lambda tag_id: recency.get(tag_id, 0)):
            if tag_id in self.skipped_tag_ids:
                continue
            if page := get_review_page(self._library, tag_id, size, self.unsure_photo_ids[tag_id]):
                self._recent_tag_ids.append(tag_id)
                return tag_id, page
        return None


def get_review_page(
    library: Library, tag: int | str, size: int = PAGE_SIZE, excluded_ids: Collection[int] = ()
) -> list[ReviewItem]:
    """Return up to `size` unlabeled photos for `tag`, best first. Blocks on the worker."""
    if not 0 < size <= MAX_PAGE_SIZE:
        raise TagwrightError(f"A page of review has 1 to {MAX_PAGE_SIZE} photos.")
    context = build_scoring_context(library)
    tag_id = context.tree.resolve_tag(tag).id
    labels, rows = _sample_pool(library, context, tag_id, excluded_ids)
    if len(rows) == len(labels):
        return []
    scores = _score_photos(library, context, tag_id, rows)
    index = context.cache.open_embedding_index()
    embeddings = index.read_embeddings([row.content_hash for row in rows])
    # A photo whose features were evicted has no score. A prior of 0 keeps it off the page.
    prior = np.array([scores.get(row.id, 0) for row in rows], np.float64)
    positive_indices = np.flatnonzero(labels)
    # The scores of a user's tag say nothing if they miss its examples, as those of a name do.
    is_unknown = not scores or bool(
        len(positive_indices)
        and not context.tree[tag_id].built_in
        and np.median(prior[positive_indices]) < DEFAULT_STRICTNESS
    )
    if is_unknown:
        prior = compute_similarity_scores(embeddings, positive_indices)
    # A tag that the model does not know is learned from its positives, so it needs more of them.
    needs_positives = is_unknown and 0 < sum(labels) < SUFFICIENT_POSITIVE_COUNT
    greedy_count = (size + 1) // 2 if needs_positives else 0
    indices, probabilities = select_queries(
        embeddings, prior, np.array(labels, bool), size, greedy_count
    )
    return [
        ReviewItem(rows[i].id, rows[i].path, scores.get(rows[i].id), bool(probabilities[i] > 0.5))
        for i in indices
    ]


def sample_example_ids(library: Library, tag_id: int, limit: int) -> list[int]:
    """Return up to `limit` photos that have `tag_id` or a descendant from the user or a file."""
    with library.catalog.read() as connection:
        tag_ids = load_tree(connection).get_subtree_ids(tag_id)
        photo_ids = training_queries.get_photo_ids_with_tags(connection, tag_ids, "user", "file")
    return random.Random(tag_id).sample(sorted(photo_ids), min(limit, len(photo_ids)))


def submit_review_page(
    library: Library, tag_id: int, positive_ids: Sequence[int], negative_ids: Sequence[int]
) -> ChangeSet:
    """Record the decisions for `tag_id` on the photos of one page, as one undo step."""
    with library.edit("") as step:
        tag = load_tree(step.connection).resolve_tag(tag_id)
        rows = [(photo_id, tag_id, True) for photo_id in positive_ids]
        rows += [(photo_id, tag_id, False) for photo_id in negative_ids]
        set_decisions(step.connection, rows, from_review=True)
        step.label = f"Review {tag.name} on {format_count(len(rows), 'photo')}"
    return step.changes


def _sample_pool(
    library: Library, context: ScoringContext, tag_id: int, excluded_ids: Collection[int]
) -> tuple[list[bool], list[PhotoRow]]:
    """Return sampled labels, and the rows of those photos followed by the candidates' rows."""
    tree, index, rng = context.tree, context.cache.open_embedding_index(), random.Random(tag_id)
    with library.catalog.read() as connection:
        photo_ids, content_hashes = training_queries.get_content_hashes(connection)
        subtree_ids = tree.get_subtree_ids(tag_id)
        lineage_ids = [tag_id, *tree.get_ancestor_ids(tag_id)]
        positives = set(
            training_queries.get_photo_ids_with_tags(connection, subtree_ids, "user", "file")
        )
        negatives = set(training_queries.get_photo_ids_with_negatives(connection, lineage_ids))
        negatives -= positives
        uncertain_ids = training_queries.get_photo_ids_nearest_score(
            connection, tag_id, DEFAULT_STRICTNESS, POOL_SIZE + len(positives | negatives)
        )
    hash_by_id = {
        photo_id: content_hash
        for photo_id, content_hash in zip(photo_ids, content_hashes, strict=True)
        if content_hash in index
    }

    def sample_ids(population: set[int], count: int) -> list[int]:
        return rng.sample(sorted(population), min(count, len(population)))

    def get_hashes(ids: list[int]) -> list[str]:
        return [hash_by_id[photo_id] for photo_id in ids]

    positive_ids = sample_ids(positives & hash_by_id.keys(), POOL_SIZE // 2)
    negative_ids = sample_ids(negatives & hash_by_id.keys(), POOL_SIZE // 2)
    unlabeled = hash_by_id.keys() - positives - negatives - set(excluded_ids)
    candidate_ids = [photo_id for photo_id in uncertain_ids if photo_id in unlabeled][:POOL_SIZE]
    if positive_ids and unlabeled:
        unlabeled_ids = sorted(unlabeled)
        baseline_ids = sample_ids(set(hash_by_id), POOL_SIZE)
        ranking = rank_by_examples(
            index, get_hashes(unlabeled_ids), get_hashes(positive_ids), get_hashes(baseline_ids)
        )
        candidate_ids += [unlabeled_ids[position] for position in ranking[:POOL_SIZE]]
    candidate_ids = list(dict.fromkeys(candidate_ids))
    candidate_ids += sample_ids(unlabeled - set(candidate_ids), 3 * POOL_SIZE - len(candidate_ids))
    with library.catalog.read() as connection:
        labeled_rows = get_photo_rows(connection, positive_ids + negative_ids)
        candidate_rows = get_photo_rows(connection, candidate_ids)
    # A missing photo cannot be reviewed, and identical copies need only one decision. A video's
    # thumbnail may not show the scene in question, which would invite a wrong answer.
    row_by_hash = {
        row.content_hash: row for row in candidate_rows if not (row.missing or row.is_video)
    }
    return [row.id in positives for row in labeled_rows], [*labeled_rows, *row_by_hash.values()]


def _score_photos(
    library: Library, context: ScoringContext, tag_id: int, rows: list[PhotoRow]
) -> dict[int, float]:
    """Score `rows` from cached features, since the catalog stores no score below MIN_STRICTNESS."""
    if not (keys := context.get_subtree_keys(tag_id)):
        return {}
    photos = (PhotoRef(row.content_hash, path=None, is_video=row.is_video) for row in rows)
    request = context.build_request(get_settings(library).device, photos, keys)
    batches = (reply for reply in library.worker.send_request(request) if isinstance(reply, list))
    return {
        rows[result.index].id: max(result.reported_confidences)
        for batch in batches
        for result in batch
        if isinstance(result, TaggingResult)
    }
