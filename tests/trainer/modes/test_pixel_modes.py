import shutil
from contextlib import closing
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from engine.backbones.timm_cnn import CnnBackbone
from engine.errors import TagwrightError
from engine.events import Notice
from engine.inference.runtime import Engine
from engine.models.config import BACKBONE_FILE, read_config
from engine.models.registry import get_built_in_directory
from tests.trainer.training_fixture import are_scores_equal
from trainer.data.glove import read_glove_embeddings
from trainer.finetuning import loop, network
from trainer.records import CurvePoint, Example, RecipeOverrides, TimeEstimate, TrainingReport
from trainer.train import train

CNN = "test_resnet.r160_in1k"
SMALL_HEADS = {
    "tiny": {"hidden_width": 64},
    "tiny-tpoq": {"width": 64, "attention_heads": 2, "queries": 3, "dropout": 0},
}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module")
def labeled_examples(training):
    return training.make_labeled_examples({"rex": ["yellow"], "site": ["cyan", "purple"]})


@pytest.fixture(scope="module")
def cnn(training):
    """Install timm's smallest ResNet, with random weights, as a downloaded backbone."""
    directory = training.engine.backbones_directory / f"timm--{CNN}"
    directory.mkdir()
    torch.manual_seed(0)
    save_file(CnnBackbone(CNN).network.state_dict(), directory / "model.safetensors")


@pytest.fixture
def glove(tmp_path):
    (file := tmp_path / "glove.txt").write_text("the 1 1\nrex 0 2\nsite 3 0\n")
    return file


def make_paper_job(training, labeled_examples, head, epochs=10, glove=None):
    glove = glove if head == "tiny" else None
    overrides = RecipeOverrides(
        backbone=CNN,
        image_size=32,
        epochs=epochs,
        batch_size=8,
        glove_file=glove,
        head=SMALL_HEADS[head],
    )
    return training.make_job(labeled_examples, head, mode="paper", overrides=overrides)


def make_full_job(training, labeled_examples, head="tiny", **overrides):
    return training.make_job(
        labeled_examples, head, mode="full", overrides=RecipeOverrides(epochs=2, **overrides)
    )


def filter_events(event_type, events):
    return [event for event in events if isinstance(event, event_type)]


@pytest.mark.parametrize("head", ["tiny", "tiny-tpoq"])
def test_full_tunes_the_last_blocks_and_keeps_the_other_tags(training, labeled_examples, head):
    job = make_full_job(training, labeled_examples, head)
    events = training.collect_events(job)
    assert [type(event) for event in filter_events((TimeEstimate, CurvePoint), events)] == [
        TimeEstimate,
        *[CurvePoint] * 2,
    ]
    assert training.get_tagged_colors(job.output_directory, "rex") == {"yellow"}
    assert training.get_tagged_colors(job.output_directory, "cat") == training.get_tagged_colors(
        head, "cat"
    )
    published = load_file(
        training.engine.backbones_directory / "tests--tiny-siglip" / "model.safetensors"
    )
    tuned = load_file(job.output_directory / BACKBONE_FILE)
    assert all(name.startswith("blocks.0.") for name in tuned)
    before = published["vision_model.encoder.layers.0.mlp.fc1.weight"]
    assert 0 < (tuned["blocks.0.expand.weight"] - before).abs().max() < 0.01
    start, end = (
        read_config(directory).backbone for directory in (job.model_directory, job.output_directory)
    )
    assert start.cache_key != end.cache_key


def test_quick_continues_from_a_resized_full_model(training, labeled_examples):
    job = make_full_job(training, labeled_examples, image_size=96)
    training.collect_events(job)
    backbone = read_config(job.output_directory).backbone
    assert (backbone.size, backbone.windows) == (96, ((3, 3),))
    next_model, _ = training.train(
        training.make_labeled_examples({"car": ["gray"]}, per_color=4), job.output_directory
    )
    assert read_config(next_model).backbone == backbone
    assert training.get_tagged_colors(next_model, "rex") == {"yellow"}
    assert training.get_tagged_colors(next_model, "car") == {"gray"}


def test_full_is_rejected_if_untrained_tags_regress(training, labeled_examples, monkeypatch):
    monkeypatch.setattr(network, "BACKBONE_LEARNING_RATE", 0.05)
    monkeypatch.setattr(network, "FEATURE_DRIFT_WEIGHT", 0)
    job = make_full_job(training, labeled_examples)
    report = training.collect_events(job)[-1]
    assert "other tags agree" in report.summary
    assert {tag.outcome for tag in report.tags} == {"rejected"}
    assert not report.saved
    assert not job.output_directory.exists()


def test_estimate_only_does_not_train(training, labeled_examples):
    job = replace(make_full_job(training, labeled_examples), estimate_only=True)
    [estimate] = filter_events(
        (TimeEstimate, CurvePoint, TrainingReport), training.collect_events(job)
    )
    assert estimate.seconds > 64 * estimate.seconds_per_photo > 0
    assert not job.output_directory.exists()


@pytest.mark.usefixtures("cnn")
@pytest.mark.parametrize("mode", ["full", "paper"])
def test_resumed_run_matches_uninterrupted_run(training, labeled_examples, tmp_path, mode):
    def make_job():
        job = (
            make_full_job(training, labeled_examples)
            if mode == "full"
            else make_paper_job(training, labeled_examples, "tiny-tpoq", 2)
        )
        return replace(job, checkpoint_directory=tmp_path)

    uninterrupted = training.collect_events(make_job())
    with closing(train(training.engine, job := make_job())) as events:
        next(event for event in events if isinstance(event, CurvePoint))
    assert not job.output_directory.exists()
    resumed = training.collect_events(make_job())
    assert filter_events(TimeEstimate, resumed)[0].resumed_epochs == 1
    assert filter_events(CurvePoint, resumed)[-1] == filter_events(CurvePoint, uninterrupted)[-1]
    assert resumed[-1].version == uninterrupted[-1].version
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)")],
    ids=["cuda", "mps"],
)
def test_out_of_memory_halves_the_batch_with_the_same_loss(
    training, labeled_examples, monkeypatch, error
):
    expected = filter_events(
        CurvePoint, training.collect_events(make_full_job(training, labeled_examples))
    )
    compute_loss = network.FinetuningModel.compute_loss

    def compute_loss_with_limited_memory(model, pixels, targets):
        model._tuned_blocks._gradient_checkpointing = True
        if len(pixels) > 3:
            raise error
        return compute_loss(model, pixels, targets)

    monkeypatch.setattr(network.FinetuningModel, "compute_loss", compute_loss_with_limited_memory)
    monkeypatch.setattr(loop, "TIMING_SAMPLE_SIZE", 2)
    accumulated = filter_events(
        CurvePoint, training.collect_events(make_full_job(training, labeled_examples))
    )
    assert [point.loss for point in accumulated] == pytest.approx(
        [point.loss for point in expected], rel=0.02
    )


@pytest.mark.parametrize(
    ("message", "expected_type", "expected_message"),
    [
        ("Invalid buffer size: 12 GB", TagwrightError, "Out of GPU memory at a batch size of 1"),
        ("shape mismatch", RuntimeError, "shape mismatch"),
    ],
)
def test_unrecoverable_errors_stop_training(
    training, labeled_examples, monkeypatch, message, expected_type, expected_message
):
    def raise_error(model, pixels, targets):
        raise RuntimeError(message)

    monkeypatch.setattr(network.FinetuningModel, "compute_loss", raise_error)
    with pytest.raises(expected_type, match=expected_message):
        training.collect_events(make_full_job(training, labeled_examples))


@pytest.mark.usefixtures("cnn")
@pytest.mark.parametrize("head", ["tiny", "tiny-tpoq"])
def test_paper_trains_a_standalone_head(training, labeled_examples, glove, head):
    job = make_paper_job(training, labeled_examples, head, glove=glove)
    events = training.collect_events(job)
    config = read_config(job.output_directory)
    assert (config.warm, config.backbone.source) == (False, f"timm/{CNN}")
    assert events[-1].after.ap > 90
    yellow, others = (
        training.make_photos("yellow", 4),
        training.make_library(1, ["blue", "cyan", "purple"]),
    )
    scores = training.compute_scores(job.output_directory, yellow + others, ["rex"])
    assert scores[:4].min() > scores[4:].max()
    assert not filter_events(Notice, events)
    norms = load_file(job.output_directory / BACKBONE_FILE)["network.bn1.running_mean"]
    assert (norms == 0).all() == (head == "tiny-tpoq")


@pytest.mark.usefixtures("cnn")
def test_paper_reports_missing_glove_and_quick_extends_its_model(training, labeled_examples):
    job = make_paper_job(training, labeled_examples, "tiny", epochs=2)
    assert "text tower" in filter_events(Notice, training.collect_events(job))[0].text
    next_model, _ = training.train(
        training.make_labeled_examples({"car": ["blue"]}), job.output_directory
    )
    assert training.get_tagged_colors(next_model, "car") == {"blue"}
    photos = [example.photo for example in labeled_examples[:5]]
    assert are_scores_equal(
        *(
            training.compute_scores(model, photos, ["rex"])
            for model in (job.output_directory, next_model)
        )
    )


def test_glove_averages_words_and_reports_errors(tmp_path):
    (file := tmp_path / "glove.txt").write_text("hot dog.com 9 9\nhot 1 0\ndog 0 1\n")
    assert read_glove_embeddings(file, ["Hot-Dog", "dog"]).tolist() == [[0.5, 0.5], [0, 1]]
    with pytest.raises(TagwrightError, match="no vector for Rex"):
        read_glove_embeddings(file, ["dog", "Rex"])
    file.write_text("hot 1 0\ndog 0 1 2\n")
    with pytest.raises(TagwrightError, match="Cannot read"):
        read_glove_embeddings(file, ["hot dog"])


def test_rejects_invalid_pixel_jobs(training, labeled_examples):
    positives_only = [Example(example.photo, ("rex",)) for example in labeled_examples]
    one_group = [replace(example, group="all") for example in labeled_examples]
    for examples, mode, overrides, message in (
        (labeled_examples, "paper", RecipeOverrides(backbone="resnet1"), "no pretrained CNN"),
        (
            labeled_examples,
            "paper",
            RecipeOverrides(backbone="vit_base_patch16_224"),
            "no pretrained CNN",
        ),
        (positives_only, "paper", RecipeOverrides(), "with and without each tag"),
        (labeled_examples, "full", RecipeOverrides(image_size=100), "multiple of 16"),
        (one_group, "full", RecipeOverrides(), "too few different photos"),
    ):
        with pytest.raises(TagwrightError, match=message):
            training.train(examples, mode=mode, overrides=overrides)


@needs_cuda
@pytest.mark.usefixtures("cnn")
@pytest.mark.parametrize("head", ["tiny", "tiny-tpoq"])
def test_every_mode_trains_on_cuda(training, labeled_examples, glove, tmp_path, head):
    paper = make_paper_job(training, labeled_examples, head, glove=glove)
    jobs = (
        training.make_job(labeled_examples, head),
        make_full_job(training, labeled_examples, head),
        paper,
    )
    with closing(Engine(training.engine.backbones_directory, tmp_path, "cuda")) as engine:
        for job in jobs:
            assert [*train(engine, job)][-1].after.ap > 90


@needs_cuda
@pytest.mark.usefixtures("real_backbone")
def test_full_fits_a_4_gb_gpu(training, labeled_examples, tmp_path):
    model = shutil.copytree(get_built_in_directory("gatn"), tmp_path / "model")
    job = make_full_job(training, labeled_examples, model, image_size=384, tuned_blocks=4)
    # The driver and the desktop take the last gigabyte.
    torch.cuda.set_per_process_memory_fraction(min(1.0, 3e9 / torch.cuda.mem_get_info()[1]))
    try:
        with closing(Engine(tmp_path, tmp_path, "cuda")) as engine:
            assert len(filter_events(CurvePoint, train(engine, job))) == 2
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
