"""SigLIP 2's text tower, which embeds text in the space of the region features."""

from collections.abc import Sequence
from pathlib import Path

import torch
from tokenizers import Padding, Tokenizer, Truncation
from torch import Tensor, nn
from torch.nn import functional

from engine.backbones.siglip_encoder import NORM_EPSILON, EncoderBlock, open_published_weights

#: Each prompt is formatted with every template, and the embeddings are averaged.
PROMPT_TEMPLATES = ("{}", "a photo with a {} in it.")
TEXTS_PER_BATCH = 16


class SiglipTextTower(nn.Module):
    """Runs on the CPU. The token embedding table, half of the checkpoint, stays memory-mapped."""

    def __init__(self, weights_path: Path, tokenizer_path: Path) -> None:
        super().__init__()
        with open_published_weights(weights_path, "text_model") as weights:
            self._token_embeddings = weights["embeddings.token_embedding.weight"]
            self._position_embeddings = weights["embeddings.position_embedding.weight"]
            length, width = self._position_embeddings.shape
            with torch.device("meta"):
                self.blocks = nn.Sequential(*(EncoderBlock(width) for _ in range(weights.depth)))
                self.norm = nn.LayerNorm(width, NORM_EPSILON)
                self.output = nn.Linear(width, width)
            state = weights.read_blocks() | weights.read_layer("norm", "final_layer_norm")
            self.load_state_dict(state | weights.read_layer("output", "head"), assign=True)
        # The tower was trained on lowercase text padded to full length, and pools the last token.
        tokenizer = Tokenizer.from_file(tokenizer_path)
        tokenizer.truncation = Truncation(max_length=length)
        tokenizer.padding = Padding(length=length)
        self._tokenizer = tokenizer.compile()

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """Return a unit embedding for each of `texts`, [texts, width]."""
        token_ids = torch.tensor([self._tokenizer.encode(text.lower()).ids for text in texts])
        batches = []
        for batch in token_ids.split(TEXTS_PER_BATCH):
            tokens = (self._token_embeddings[batch] + self._position_embeddings).to(
                self.output.weight.dtype
            )
            batches.append(self.output(self.norm(self.blocks(tokens)[:, -1])).float())
        return functional.normalize(torch.cat(batches), dim=1)

    def embed_tags(self, tags: Sequence[Sequence[str]]) -> Tensor:
        """Return one unit embedding for each sequence of prompts in `tags`, [tags, width]."""
        sentences = [
            [template.format(prompt) for prompt in prompts for template in PROMPT_TEMPLATES]
            for prompts in tags
        ]
        embeddings = self.embed_texts([sentence for group in sentences for sentence in group])
        groups = embeddings.split([len(group) for group in sentences])
        return functional.normalize(torch.stack([group.mean(dim=0) for group in groups]), dim=1)
