"""The shipped models, with the real backbone where it is needed."""

from contextlib import closing

import pytest
import torch

from engine.backbones.siglip_vision import PATCH_SIZE, build_region_masks
from engine.decoding.header import compute_content_hash
from engine.events import run_job
from engine.inference.operations import tag_photos
from engine.inference.runtime import Engine
from engine.models.label_embeddings import compute_prompt_id
from engine.models.model import Model
from engine.models.registry import BUILT_IN_MODELS, get_built_in_directory
from engine.records import DEFAULT_STRICTNESS, PhotoRef, TagSpec
from engine.scoring.scorer import Scorer
from engine.vocabulary import get_scored_tags, read_vocabulary
from resources import RESOURCES
from trainer.starter.dataset import write_blank_images

TAGS = get_scored_tags(read_vocabulary())


@pytest.mark.parametrize("name", BUILT_IN_MODELS)
@torch.no_grad()
def test_model_has_all_embeddings_and_a_new_tag_changes_no_score(name):
    torch.manual_seed(0)
    model = Model.load(get_built_in_directory(name))
    shipped, spec = model.label_embeddings.index_by_id(), model.config.backbone
    embeddings = {tag.key: shipped[compute_prompt_id(tag.prompts)] for tag in TAGS}
    region_count = len(build_region_masks(spec.size // PATCH_SIZE, spec.windows))
    assert region_count * (768 + 4) < (64_000 if "accurate" in name else 24_000)
    features = model.head.centre + 0.1 * embeddings["dog"] + torch.randn(2, region_count, 768) / 50
    before = Scorer(model, TAGS, embeddings)(features)
    embeddings["hund"] = embeddings["dog"]
    after = Scorer(model, [*TAGS, TagSpec("hund", ("hund",))], embeddings)(features)
    torch.testing.assert_close(after[:, :-1], before, atol=1e-3, rtol=0)


def test_the_shipped_weights_are_small():
    assert sum(file.stat().st_size for file in RESOURCES.rglob("*.safetensors")) < 25e6


@pytest.fixture(scope="module")
def engine(real_backbone, tmp_path_factory):
    directory = tmp_path_factory.mktemp("engine")
    with closing(Engine(directory / "backbones", directory / "features", "cpu")) as engine:
        yield engine


def get_assigned_tags(engine, name, paths):
    photos = [PhotoRef(compute_content_hash(str(path)), str(path)) for path in paths]
    events = tag_photos(engine, get_built_in_directory(name), TAGS, photos)
    results = sorted(
        (result for batch in events for result in batch), key=lambda result: result.index
    )
    return [
        {key for key, confidence in result.suggestions.items() if confidence >= DEFAULT_STRICTNESS}
        for result in results
    ]


@pytest.mark.parametrize("name", ["gatn", "tpoq", "gatn-fast", "tpoq-fast"])
def test_blank_and_noise_images_get_no_object_tags(engine, name, tmp_path):
    objects = {tag.key for tag in TAGS if tag.kind == "object"}
    assigned = get_assigned_tags(engine, name, write_blank_images(tmp_path, 12, seed=7))
    assert [keys & objects for keys in assigned] == [set()] * 12


def test_text_tower_runs_only_once_and_only_for_new_prompts(engine):
    model = engine.load_model(get_built_in_directory("gatn"))
    assert list(engine.embed_tags(model, TAGS)) == []
    new_tags = [TagSpec("hund", ("Hund",))]
    assert len(list(engine.embed_tags(model, new_tags))) == 1
    assert list(engine.embed_tags(model, new_tags)) == []
    embeddings = run_job(engine.embed_tags(model, [*TAGS, *new_tags]))
    assert (
        max(("dog", "cat", "hand"), key=lambda key: embeddings[key] @ embeddings["hund"]) == "dog"
    )
