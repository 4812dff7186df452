"""Rebuilds the built-in models and prints their cross-validated metrics."""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

from engine.inference.runtime import Engine
from engine.models.registry import BUILT_IN_MODELS
from engine.vocabulary import get_scored_tags, read_vocabulary
from trainer.metrics import UNKNOWN, compute_metrics
from trainer.starter.build import build_starter
from trainer.starter.dataset import load_starter_dataset


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m trainer.starter", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with coco/ and voc/")
    parser.add_argument("--models", nargs="+", choices=BUILT_IN_MODELS, default=BUILT_IN_MODELS)
    parser.add_argument("--cache", type=Path, default=Path("build"), help="for features, backbones")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    entries = read_vocabulary()
    tags = get_scored_tags(entries)
    engine = Engine(options.cache / "backbones", options.cache / "features")
    with closing(engine), tempfile.TemporaryDirectory() as temporary_directory:
        photos = load_starter_dataset(options.data, entries, Path(temporary_directory))
        labels = photos.targets.nan_to_num(UNKNOWN).char().numpy()
        for name in options.models:
            logits = build_starter(engine, name, tags, photos, options.seed).numpy()
            for title, tag_mask in (
                ("human-labeled", photos.human_labeled),
                ("model-labeled", ~photos.human_labeled),
            ):
                scores = logits[:, tag_mask.numpy()]
                metrics = compute_metrics(labels[:, tag_mask.numpy()], scores, scores >= 0)
                print(
                    f"{name}, {title} tags: mAP {100 * metrics.mAP:.1f}, "
                    f"OP {100 * metrics.OP:.1f}, OF1 {100 * metrics.OF1:.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
