"""Builds a head from its settings."""

from engine.heads.gatn import Gatn
from engine.heads.tpoq import Tpoq
from engine.models.config import GatnSettings, TpoqSettings

type Head = Gatn | Tpoq


def build_head(
    settings: GatnSettings | TpoqSettings,
    feature_width: int,
    label_width: int,
    tag_count: int,
    residual: bool,
) -> Head:
    """Build an untrained head. A `residual` head corrects initial logits; others are standalone."""
    if isinstance(settings, GatnSettings):
        return Gatn(settings, feature_width, label_width, tag_count, residual)
    return Tpoq(settings, feature_width, label_width, tag_count, residual)
