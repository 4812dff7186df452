import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import normalize

from engine.models.config import GatnSettings, TpoqSettings
from engine.records import TagSpec
from engine.scoring.base_classifier import BLANK_COUNT, PreparedClassifier
from engine.vocabulary import read_vocabulary
from trainer.starter.calibration import cross_validate, fit_calibration, raise_threshold
from trainer.starter.dataset import index_columns_by_name, load_starter_dataset
from trainer.starter.head_trainer import train_head

TAGS = [TagSpec(f"tag {number}", ("",), rarity=1) for number in range(24)]
HEADS = GatnSettings(attention_width=4, hidden_width=16), TpoqSettings(width=16, attention_heads=2)


def make_noisy_photos(count, reference):
    """Make photos with three tags, one per window, so weak that zero-shot often fails."""
    shown = torch.rand(count, len(TAGS)).topk(3).indices
    windows = 0.1 * reference[shown] + torch.randn(count, 3, reference.shape[1]) / 20
    features = torch.cat([windows.mean(dim=1, keepdim=True), windows], dim=1)
    features[:, :, 0] = 2  # As with SigLIP, most of a photo's vector matches no text.
    return normalize(features, dim=2), torch.zeros(count, len(TAGS)).scatter(1, shown, 1.0)


@pytest.mark.parametrize("settings", HEADS, ids=lambda settings: settings.kind)
def test_base_classifier_is_calibrated_on_unseen_photos(settings, monkeypatch):
    monkeypatch.setattr("trainer.starter.head_trainer.EPOCHS", 4)
    torch.manual_seed(0)
    reference = normalize(torch.randn(len(TAGS), 32) * torch.arange(32).bool(), dim=1)
    (features, targets), (test_features, labels) = (
        make_noisy_photos(300, reference),
        make_noisy_photos(600, reference),
    )
    views, weights = features.unsqueeze(1), torch.ones(len(TAGS))
    held_out = cross_validate(settings, views, targets, weights, TAGS, reference, 0)
    classifier = train_head(settings, views, targets, weights, reference, 0)
    classifier.calibration = fit_calibration(held_out, 0)
    confidences = PreparedClassifier(classifier, TAGS, reference, reference)(
        test_features
    ).logits.sigmoid()
    for low, high in ((0, 0.2), (0.2, 0.5), (0.5, 1)):
        bin_mask = (confidences >= low) & (confidences < high)
        assert bin_mask.sum() > 100
        assert (labels - confidences)[bin_mask].mean().abs() < 0.08

    def compute_precision():
        return targets[held_out.compute_logits(classifier.calibration) >= 0].mean()

    expected = compute_precision() + 0.03
    monkeypatch.setattr("trainer.starter.calibration.TARGET_PRECISION", expected)
    raise_threshold(classifier.calibration, held_out, targets)
    assert expected <= compute_precision() < expected + 0.02


def test_dataset_uses_training_splits_and_prefers_human_labels(shared_data, tmp_path):
    entries = read_vocabulary()
    photos, column_by_name = (
        load_starter_dataset(shared_data, entries, tmp_path),
        index_columns_by_name(entries),
    )
    originals, mirrored, cropped = photos.views
    directories = {
        path.parent.relative_to(shared_data).as_posix() for path in originals[:-BLANK_COUNT]
    }
    assert directories == {"coco/train", "voc/train"}
    assert photos.targets[:523, column_by_name["person"]].sum() == 183
    assert photos.targets[-BLANK_COUNT:].sum() == 0
    photo, mirror, crop = (np.array(Image.open(view[7])) for view in (originals, mirrored, cropped))
    assert np.array_equal(mirror, photo[:, ::-1])
    assert 0.5 < crop.size / photo.size < 1
