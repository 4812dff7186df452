"""The engine's runtime state: its device, pools, and loaded models, backbones and text towers."""

import logging
import threading
from collections.abc import Callable, Collection, Generator, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from engine.backbones.download import fetch_backbone
from engine.backbones.factory import load_backbone
from engine.backbones.families import TOKENIZER_FILE, WEIGHTS_FILE
from engine.backbones.siglip_text import SiglipTextTower
from engine.errors import TagwrightError
from engine.events import Phase, Progress
from engine.features.cache import FeatureCache
from engine.features.extractor import FeatureExtractor
from engine.features.pipeline import (
    CACHED_BATCH_SIZE,
    GPU_CACHED_BATCH_SIZE,
    Decoders,
    FeatureEvent,
    extract_features,
)
from engine.features.video_pipeline import VideoEvent, extract_video_features
from engine.inference.batch_scorer import BatchScorer
from engine.inference.devices import CPU, get_core_count, select_device, set_thread_count
from engine.models.config import BackboneSpec, read_config
from engine.models.label_embeddings import LabelEmbeddings, compute_prompt_id
from engine.models.model import Model
from engine.nvjpeg.scheduler import NvjpegScheduler, get_process_count
from engine.records import DeviceName, PhotoRef, TagSpec, format_error
from engine.scoring.scorer import Scorer
from engine.system.process_pool import ProcessPool

log = logging.getLogger(__name__)

type Prompts = tuple[str, ...]

TAG_BATCH_SIZE = 32
#: One decoder saturates two backbone cores on a CPU. A GPU needs a decoder on every core.
CORES_PER_DECODER = 2
#: Each scores one batch at a time. This many outpace the decoders and the catalog.
MAX_HEAD_THREADS = 4


class SingleEntryCache[T]:
    """A thread-safe cache of the most recently requested value, which bounds memory use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[Hashable, T] = {}

    def peek(self, key: Hashable) -> T | None:
        """Return the value of `key` if it is cached. Never blocks."""
        return self._entries.get(key)

    def get_or_create(self, key: Hashable, factory: Callable[[], T]) -> T:
        """Return the value of `key`. On a miss, release the old value and then call `factory`."""
        with self._lock:
            if key not in self._entries:
                self._entries = {}
                self._entries = {key: factory()}
            return self._entries[key]


class Engine:
    """Thread-safe. The methods that may download are generators that yield `Progress`."""

    def __init__(
        self, backbones_directory: Path, cache_directory: Path, device: DeviceName = "auto"
    ) -> None:
        self.backbones_directory = backbones_directory
        self.cache_directory = cache_directory
        self.device = select_device(device)
        on_cpu = self.device.torch_device.type == "cpu"
        self.decoder_pool = ProcessPool(get_core_count() // (CORES_PER_DECODER if on_cpu else 1))
        torch_device = self.device.torch_device
        process_count = get_process_count(torch_device)
        self.nvjpeg = NvjpegScheduler(torch_device, process_count) if process_count else None
        # MPS has one command queue, which the backbone's thread cannot share.
        self.scoring_device = torch_device if torch_device.type == "cuda" else CPU
        self.head_thread_count = min(get_core_count(), MAX_HEAD_THREADS)
        self.head_executor = ThreadPoolExecutor(
            self.head_thread_count, "head", set_thread_count, (1,)
        )
        self._model: SingleEntryCache[Model] = SingleEntryCache()
        self._scorer: SingleEntryCache[Scorer] = SingleEntryCache()
        self._batch_scorer: SingleEntryCache[BatchScorer] = SingleEntryCache()
        self._extractor: SingleEntryCache[FeatureExtractor] = SingleEntryCache()
        self._text_tower: SingleEntryCache[SiglipTextTower] = SingleEntryCache()

    def close(self) -> None:
        self.decoder_pool.close()
        if self.nvjpeg:
            self.nvjpeg.close()
        self.head_executor.shutdown(cancel_futures=True)

    def load_model(self, directory: Path) -> Model:
        """Return the shared model of `directory`. To modify or move a model, use `Model.load`."""
        key = directory, read_config(directory).version
        return self._model.get_or_create(key, lambda: Model.load(directory))

    def load_extractor(self, model: Model) -> Generator[Progress, None, FeatureExtractor]:
        spec = model.config.backbone
        if loaded := self._extractor.peek(spec):
            return loaded
        published_directory = yield from fetch_backbone(self.backbones_directory, spec)
        return self._extractor.get_or_create(
            spec,
            lambda: FeatureExtractor(
                lambda: load_backbone(spec, published_directory, model.directory),
                spec.size,
                self.device,
            ),
        )

    def extract_features(self, model: Model, photos: Sequence[PhotoRef]) -> Generator[FeatureEvent]:
        spec = model.config.backbone
        cache = FeatureCache(self.cache_directory, spec)
        return extract_features(
            photos,
            cache,
            spec.size,
            Decoders(self.decoder_pool, self.nvjpeg),
            lambda: self.load_extractor(model),
            CACHED_BATCH_SIZE if self.scoring_device == CPU else GPU_CACHED_BATCH_SIZE,
        )

    def extract_video_features(
        self, model: Model, videos: Mapping[int, PhotoRef]
    ) -> Generator[VideoEvent]:
        spec = model.config.backbone
        cache = FeatureCache(self.cache_directory, spec)
        return extract_video_features(
            videos, cache, spec.size, self.decoder_pool, lambda: self.load_extractor(model)
        )

    def get_batch_scorer(self, scorer: Scorer) -> BatchScorer:
        """Return the shared runner of `scorer` on `scoring_device`."""
        return self._batch_scorer.get_or_create(
            scorer, lambda: BatchScorer(scorer, self.scoring_device)
        )

    def load_text_tower(self, spec: BackboneSpec) -> Generator[Progress, None, SiglipTextTower]:
        if not spec.family.has_text_tower:
            raise TagwrightError(
                "This model's backbone has no text tower, so it cannot search by meaning or score "
                "a tag from its name. Use a built-in model, or one trained from it in quick mode."
            )
        if loaded := self._text_tower.peek(spec.source):
            return loaded
        directory = yield from fetch_backbone(self.backbones_directory, spec)
        dtype = select_device("cpu").dtype
        return self._text_tower.get_or_create(
            spec.source,
            lambda: SiglipTextTower(directory / WEIGHTS_FILE, directory / TOKENIZER_FILE).to(dtype),
        )

    def embed_tags(
        self, model: Model, tags: Sequence[TagSpec]
    ) -> Generator[Progress, None, dict[str, Tensor]]:
        """Return a unit embedding, by key, for each of `tags` that has prompts.

        The text tower is loaded only for prompts that are neither in the model nor in the cache.
        """
        embeddings, _ = yield from self._resolve_embeddings(model, tags, None)
        return embeddings

    def _resolve_embeddings(
        self, model: Model, tags: Sequence[TagSpec], required_keys: Collection[str] | None
    ) -> Generator[Progress, None, tuple[dict[str, Tensor], dict[str, str]]]:
        """Return the embeddings and errors, by key. `required_keys` is as in `build_scorer`."""
        spec = model.config.backbone
        directory = self.cache_directory / "labels" / spec.source.replace("/", "--")
        embeddings_by_id = model.label_embeddings.index_by_id()
        prompt_ids = {tag.prompts: compute_prompt_id(tag.prompts) for tag in tags if tag.prompts}
        for prompt_id in set(prompt_ids.values()) - embeddings_by_id.keys():
            with suppress(TagwrightError):
                cached = LabelEmbeddings.read(directory / f"{prompt_id}.safetensors")
                embeddings_by_id |= cached.index_by_id()
        new_prompts = [
            prompts
            for prompts, prompt_id in prompt_ids.items()
            if prompt_id not in embeddings_by_id
        ]
        errors: dict[Prompts, str] = {}
        for start in range(0, len(new_prompts), TAG_BATCH_SIZE):
            try:
                tower = yield from self.load_text_tower(spec)
            except Exception as error:
                log.exception("Loading the text tower failed")
                error_message = f"the text tower failed to load: {format_error(error)}"
                errors |= dict.fromkeys(new_prompts[start:], error_message)
                break
            yield Progress(
                Phase.LOADING_MODEL, "Embedding new tag names", start, len(new_prompts), "steps"
            )
            batch = new_prompts[start : start + TAG_BATCH_SIZE]
            for prompts, result in _embed_batch(tower, batch).items():
                if isinstance(result, str):
                    errors[prompts] = result
                    continue
                embeddings_by_id[prompt_ids[prompts]] = result
                with suppress(OSError):  # An embedding that is not cached is computed again.
                    directory.mkdir(parents=True, exist_ok=True)
                    path = directory / f"{prompt_ids[prompts]}.safetensors"
                    LabelEmbeddings.from_prompts(result[None], [prompts]).write(path)
        embeddings, failures = {}, {}
        for tag in (tag for tag in tags if tag.prompts):
            if tag.prompts not in errors:
                embeddings[tag.key] = embeddings_by_id[prompt_ids[tag.prompts]]
            elif required_keys is None or tag.key in required_keys:
                raise TagwrightError(f"Cannot score '{tag.prompts[0]}': {errors[tag.prompts]}.")
            else:
                failures[tag.key] = errors[tag.prompts]
        return embeddings, failures

    def build_scorer(
        self, model: Model, tags: Sequence[TagSpec], required_keys: Collection[str] | None = None
    ) -> Generator[Progress, None, Scorer]:
        """Return a shared scorer of `tags`, on the CPU.

        Raise if a tag in `required_keys` (None: any tag) cannot be embedded. Other such tags are
        listed in `Scorer.failures`, and the next call retries them.
        """
        key = model.directory, model.config.version, tuple(tags)
        if cached_scorer := self._scorer.peek((key, ())):
            return cached_scorer
        scored_tags = model.get_tags_to_score(tags)
        tags_to_embed = scored_tags if model.config.warm else []
        embeddings, failures = yield from self._resolve_embeddings(
            model, tags_to_embed, required_keys
        )
        with torch.no_grad():
            return self._scorer.get_or_create(
                (key, tuple(failures.items())),
                lambda: Scorer(model, scored_tags, embeddings, self.device.int8, failures),
            )


def _embed_batch(tower: SiglipTextTower, batch: Sequence[Prompts]) -> dict[Prompts, Tensor | str]:
    """Return each tag's embedding or error message. A failed batch is retried one tag at a time."""
    try:
        # Rounded to the stored precision, so that the first run scores exactly as later runs do.
        embeddings = tower.embed_tags(batch).half().float()
        if not embeddings.isfinite().all():
            raise ValueError("the embedding is not finite")
    except Exception as error:
        if len(batch) > 1:
            return {prompts: _embed_batch(tower, [prompts])[prompts] for prompts in batch}
        log.exception("Embedding %r failed", batch[0])
        return {batch[0]: f"the text tower failed: {format_error(error)}"}
    return dict(zip(batch, embeddings, strict=True))
