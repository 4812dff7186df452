from contextlib import closing

import pytest
import torch

from engine.backbones.siglip_text import SiglipTextTower
from engine.errors import TagwrightError
from engine.events import run_job
from engine.inference.runtime import Engine
from engine.records import TagSpec
from engine.scoring.adapter import UNSCORED_LOGIT
from tests.fixtures.tiny_model import WIDTH

TAGS = [TagSpec(name, (name,)) for name in ("first", "second", "third")]


@pytest.mark.parametrize("fault", ["exception", "nan"])
def test_a_failing_tag_is_isolated_and_retried(tiny_files, tmp_path, monkeypatch, fault):
    embed_tags = SiglipTextTower.embed_tags

    def embed_with_fault(self, tags):
        if ("second",) not in tags:
            return embed_tags(self, tags)
        if fault == "exception":
            raise ValueError("invalid token")
        return embed_tags(self, tags) * torch.nan

    with closing(Engine(tiny_files / "backbones", tmp_path, "cpu")) as engine:
        model = engine.load_model(tiny_files / "models" / "tiny")
        with monkeypatch.context() as patch:
            patch.setattr(SiglipTextTower, "embed_tags", embed_with_fault)
            scorer = run_job(engine.build_scorer(model, TAGS, required_keys=["first"]))
            for required_keys in (None, ["second"]):
                with pytest.raises(TagwrightError, match="'second': the text tower failed"):
                    run_job(engine.build_scorer(model, TAGS, required_keys))
        assert list(scorer.failures) == ["second"]
        logits = scorer(torch.full((1, 5, WIDTH), WIDTH**-0.5))[0]
        assert logits.isfinite().all() and (logits == UNSCORED_LOGIT).tolist() == [
            False,
            True,
            False,
        ]
        assert run_job(engine.build_scorer(model, TAGS, required_keys=[])).failures == {}
