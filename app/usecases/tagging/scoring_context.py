"""The model, tags and prompts that a library's photos are scored with."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from app.catalog.assignments.suggestions import ScoringVersion, get_suggestable_ids_by_key
from app.catalog.photos.queries import PhotoRow
from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import TagTree
from app.usecases.editing.vocabulary import get_vocabulary_entries
from app.usecases.library import Library
from app.usecases.models.store import StoredModel, open_model
from app.worker.protocol import TagPhotos
from engine.features.cache import FeatureCache
from engine.records import DeviceName, PhotoRef, TagSpec
from engine.vocabulary import get_scored_tags


@dataclass(frozen=True, slots=True)
class ScoringContext:
    """`specs` maps tag keys to specs. Photos scored under `scoring_version` are up to date.

    `complete_scoring_version` is the version with `excluded_keys` included.
    """

    model: StoredModel
    cache: FeatureCache
    tree: TagTree
    specs: dict[str, TagSpec]
    scoring_version: ScoringVersion
    complete_scoring_version: ScoringVersion
    excluded_keys: frozenset[str]

    def build_request(
        self, device: DeviceName, photos: Iterable[PhotoRef], report_keys: Iterable[str] = ()
    ) -> TagPhotos:
        specs = tuple(self.specs.values())
        return TagPhotos(self.model.directory, device, specs, tuple(photos), tuple(report_keys))

    def get_subtree_keys(self, tag_id: int) -> list[str]:
        """Return the scored keys of `tag_id`, its descendants and the tags merged into them."""
        subtree_ids = set(self.tree.get_subtree_ids(tag_id))
        return [key for key in self.specs if self.tree.ids_by_key.get(key) in subtree_ids]


def build_scoring_context(
    library: Library, model_name: str | None = None, excluded_keys: Collection[str] = ()
) -> ScoringContext:
    """Include the whole vocabulary file, deleted tags too, and the user's suggestable tags.

    No spec depends on a tag's name or parent, so renaming or moving a tag retags nothing.
    `excluded_keys` are omitted from the scoring version too, so photos tagged without them remain
    stale for a caller that excludes nothing.
    """
    model = open_model(library, model_name)
    with library.catalog.read() as connection:
        tree = load_tree(connection)
    specs = {spec.key: spec for spec in get_scored_tags(get_vocabulary_entries(library))}
    tag_ids_by_key = get_suggestable_ids_by_key(tree)
    for trained_tag in model.config.tags:
        if trained_tag.key in tag_ids_by_key:
            specs.setdefault(trained_tag.key, TagSpec(trained_tag.key, trained_tag.prompts))
    for tag in sorted(tree):
        if tag.suggestable and tag.prompt:
            spec = specs.get(tag.key, TagSpec(tag.key, ()))
            specs[tag.key] = replace(spec, prompts=(tag.prompt,))

    version = complete_version = _compute_scoring_version(model, specs, tag_ids_by_key)
    if excluded_keys:
        specs = {key: spec for key, spec in specs.items() if key not in excluded_keys}
        version = _compute_scoring_version(model, specs, tag_ids_by_key)
    return ScoringContext(
        model=model,
        cache=open_feature_cache(library, model),
        tree=tree,
        specs=specs,
        scoring_version=version,
        complete_scoring_version=complete_version,
        excluded_keys=frozenset(excluded_keys),
    )


def _compute_scoring_version(
    model: StoredModel, specs: Mapping[str, TagSpec], tag_ids_by_key: Mapping[str, int]
) -> ScoringVersion:
    """Hash each spec with its tag ID, since scores are stored only for tags that exist.

    Catalogs store the digest, so any change to the hashed text retags every library.
    """
    entries = (
        f"({tag_ids_by_key.get(key)}, {spec.to_digest_text()})" for key, spec in specs.items()
    )
    digest = hashlib.sha256(f"[{', '.join(entries)}]".encode()).hexdigest()[:32]
    return ScoringVersion(model.config.version, digest)


def make_photo_ref(row: PhotoRow) -> PhotoRef:
    """Omit the path of an unavailable photo, since it may now name a file on another drive."""
    path = None if row.missing or row.offline else row.path
    return PhotoRef(row.content_hash, path, is_video=row.is_video)


def open_feature_cache(library: Library, model: StoredModel) -> FeatureCache:
    return FeatureCache(library.directories.features, model.config.backbone)
