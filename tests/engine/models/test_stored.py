"""Stored models of each format version. Never edit a released one: add a pair for a new format.

Each was trained on the tags "rex" and "site" with the tiny backbone. Its JSONL file lists the
scored tags, with their logits for the images in features.safetensors. Those of format 2 were
trained further from those of format 1, so they have an adapter of each format.
"""

import json
from pathlib import Path

import pytest
import torch

from engine.models.archive import MODEL_SUFFIX, unpack_model
from engine.models.config import FORMAT_VERSION
from engine.models.label_embeddings import compute_prompt_id
from engine.models.model import Model
from engine.models.tensor_io import read_tensors
from engine.records import TagSpec
from engine.scoring.scorer import Scorer

STORED_DIRECTORY = Path(__file__).with_name("stored")
MODEL_PATHS = sorted(STORED_DIRECTORY.glob(f"*{MODEL_SUFFIX}"))


@pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: path.stem)
def test_stored_model_loads_and_reproduces_its_scores(path, tmp_path):
    rows = [json.loads(line) for line in path.with_suffix(".jsonl").read_bytes().splitlines()]
    assert [tag.name for tag in unpack_model(path, tmp_path).tags] == ["Rex", "Site"]
    model = Model.load(tmp_path)
    tags = [TagSpec(row["key"], (*row["prompts"],), row["parent"], row["rarity"]) for row in rows]
    embeddings_by_id = model.label_embeddings.index_by_id()
    embeddings = {
        tag.key: embeddings_by_id[compute_prompt_id(tag.prompts)] for tag in tags if tag.prompts
    }
    scorer = Scorer(model, model.get_tags_to_score(tags), embeddings)
    logits = scorer(read_tensors(STORED_DIRECTORY / "features.safetensors")["features"])
    expected = torch.tensor([row["log_odds"] for row in rows]).T
    torch.testing.assert_close(logits, expected, atol=0.002, rtol=1e-4)


def test_both_heads_have_a_fixture_in_the_current_format():
    assert {f"{FORMAT_VERSION}-gatn", f"{FORMAT_VERSION}-tpoq"} <= {
        path.stem for path in MODEL_PATHS
    }
