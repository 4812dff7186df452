from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.fx.experimental import _config as fx_config
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from engine.events import Notice
from engine.features.extractor import dequantize_features, quantize_features
from engine.features.pipeline import FeatureBatch
from engine.heads.factory import build_head
from engine.inference import batch_scorer
from engine.inference.batch_scorer import BatchScorer, select_top_confidences
from engine.inference.devices import CPU
from engine.inference.operations import tag_photos
from engine.inference.runtime import Engine
from engine.models.archive import MODEL_SUFFIX, unpack_model
from engine.models.config import GatnSettings, TpoqSettings, TrainedTag
from engine.models.label_embeddings import LabelEmbeddings
from engine.models.model import Model
from engine.models.registry import get_built_in_directory
from engine.records import MAX_SUGGESTIONS, TagSpec
from engine.scoring.scorer import Scorer
from engine.vocabulary import get_scored_tags, read_vocabulary
from tests.fixtures.devices import needs_cuda
from tests.fixtures.large_jpegs import write_large_jpeg

META = torch.device("meta")
#: Unequal to `CPU`, so it takes the GPU's code path, with real values.
SECOND_CPU = torch.device("cpu", 0)
TAGS = get_scored_tags(read_vocabulary())[:300]
STORED_MODELS = sorted((Path(__file__).parents[1] / "models" / "stored").glob(f"*{MODEL_SUFFIX}"))


class RejectMixedDevices(TorchDispatchMode):
    """Meta tensors accept some operands on the CPU that CUDA tensors reject."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        leaves = tree_leaves((arguments, options))
        devices = {leaf.device for leaf in leaves if isinstance(leaf, torch.Tensor) and leaf.ndim}
        assert len(devices) <= 1, f"{function} mixes devices"
        return function(*arguments, **(options or {}))


def build_scorer_and_batch(model):
    torch.manual_seed(0)
    reference = model.label_embeddings.embeddings
    tags = model.get_tags_to_score(TAGS)
    embeddings = {tag.key: reference[index % len(reference)] for index, tag in enumerate(tags)}
    noise = torch.randn(3, 5, reference.shape[1]) / reference.shape[1]
    features = functional.normalize(reference[:3, None] + noise, dim=2)
    return Scorer(model, tags, embeddings), FeatureBatch([7, 8, 9], quantize_features(features))


@pytest.fixture(
    scope="module",
    params=["gatn", "tpoq", "gatn standalone", "tpoq standalone", *STORED_MODELS],
    ids=lambda value: getattr(value, "stem", value),
)
def scorer_and_batch(request, tmp_path_factory):
    if isinstance(request.param, Path):
        unpack_model(request.param, directory := tmp_path_factory.mktemp("model"))
        return build_scorer_and_batch(Model.load(directory))
    name, _, is_standalone = request.param.partition(" ")
    model = Model.load(get_built_in_directory(name))
    if is_standalone:
        tags = tuple(TrainedTag(key=tag.key, name=tag.key) for tag in TAGS[:4])
        settings = {"gatn": GatnSettings(), "tpoq": TpoqSettings(width=8, predictions="single")}
        model = replace(
            model,
            config=model.config.model_copy(update={"warm": False, "tags": tags}),
            label_embeddings=LabelEmbeddings(torch.eye(4, 16), torch.arange(4)),
            head=build_head(settings[name], 16, 16, 4, residual=False).eval(),
        )
    return build_scorer_and_batch(model)


@torch.no_grad()
def test_scoring_stays_on_the_device(scorer_and_batch):
    scorer, batch = scorer_and_batch
    moved, features = deepcopy(scorer).to(META), dequantize_features(batch.quantized, META)
    with RejectMixedDevices(), fx_config.patch(meta_nonzero_assume_all_nonzero=True):
        logits = moved(features)
    top = select_top_confidences(logits, [0, 1])
    assert {part.device for part in top} == {META}
    assert [part.shape for part in top] == [(3, MAX_SUGGESTIONS), (3, MAX_SUGGESTIONS), (3, 2)]
    assert {tensor.device for tensor in scorer.state_dict().values()} == {CPU}


@pytest.mark.parametrize("device", [SECOND_CPU, pytest.param("cuda", marks=needs_cuda)], ids=str)
def test_device_results_match_the_cpu(scorer_and_batch, device):
    scorer, batch = scorer_and_batch
    on_device = BatchScorer(scorer, torch.device(device))
    expected = BatchScorer(scorer, CPU).score_batch(batch, scorer.keys[:2])
    for result, other in zip(on_device.score_batch(batch, scorer.keys[:2]), expected, strict=True):
        assert result.index == other.index
        assert result.suggestions == pytest.approx(other.suggestions, abs=1e-3)
        assert result.reported_confidences == pytest.approx(other.reported_confidences, abs=1e-3)
    assert (on_device.device, on_device.warnings) == (torch.device(device), [])


def raise_out_of_memory(_):
    raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.mark.parametrize(
    ("good_batch_count", "corrupt", "message"),
    [
        (0, lambda features: features.flip(0), "differs from the CPU's"),
        (0, raise_out_of_memory, "CUDA out of memory"),
        (1, raise_out_of_memory, "CUDA out of memory"),
        (1, lambda features: features * torch.nan, "not finite"),
    ],
)
def test_a_faulty_device_falls_back_once(monkeypatch, good_batch_count, corrupt, message):
    scorer, batch = build_scorer_and_batch(Model.load(get_built_in_directory("gatn")))
    expected = BatchScorer(scorer, CPU).score_batch(batch, scorer.keys)
    on_device = BatchScorer(scorer, SECOND_CPU)
    for _ in range(good_batch_count):
        on_device.score_batch(batch, ())
    monkeypatch.setattr(
        batch_scorer, "dequantize_features", lambda *args: corrupt(dequantize_features(*args))
    )
    for _ in range(2):
        assert on_device.score_batch(batch, scorer.keys) == expected
    [warning] = on_device.warnings
    assert warning.startswith("Scoring failed on the GPU") and message in warning


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_tagging_reports_the_fallback(tiny_files, tmp_path):
    photos, tags = [write_large_jpeg(tmp_path / "photo.jpg")], [TagSpec("dog", ("dog",))]
    with closing(Engine(tiny_files / "backbones", tmp_path, "cpu")) as engine:
        engine.device = replace(engine.device, int8=False)
        engine.scoring_device = torch.device("cuda")
        *_, notice, results = tag_photos(engine, tiny_files / "models" / "tiny", tags, photos)
    assert isinstance(notice, Notice) and "Scoring failed on the GPU" in notice.text
    assert [result.index for result in results] == [0]
