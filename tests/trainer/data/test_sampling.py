import hashlib
from pathlib import Path

import pytest

from engine.records import PhotoRef
from trainer.data import sampling
from trainer.records import Example, TargetTag, TrainingJob


def test_sample_keeps_rare_tags_and_its_weights_restore_the_counts(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_CHUNK_PHOTOS", 500)
    examples = tuple(
        Example(
            PhotoRef(hashlib.sha256(b"%d" % index).hexdigest()[:32], None),
            ("rare",) if index < 6 else ("common",),
        )
        for index in range(5000)
    )
    tags = TargetTag("rare", "Rare"), TargetTag("common", "Common")
    sample = sampling.sample_examples(TrainingJob(Path(), Path(), (), tags, examples))
    assert sample.job.examples[:6] == examples[:6]
    assert len(sample.job.examples) == pytest.approx(500, rel=0.15)
    assert sum(sample.weights.values()) == pytest.approx(5000, rel=0.15)
    assert max(map(len, sample.parts)) == 500
    assert sum(map(len, sample.parts)) + len(sample.job.examples) == 5000
    assert set(examples) == set(sample.job.examples).union(*sample.parts)
