"""What the prototypical networks share: the encoder, scoring, "no relation" and cross-entropy."""

import os
from dataclasses import dataclass
from typing import Any, Self

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from transformers import AutoModel, PreTrainedModel
from transformers.utils import ModelOutput

from .classifier import Classifier, fit, score
from .configuration_fsre import TASK, FewShotREConfig
from .encoding import batches, encode_batch
from .layers import SupportVectors
from .pipeline_fsre import FewShotREPipeline
from .unpadded import Linears, plain_linears

_TRAINING_THRESHOLD = 0.5


@dataclass
class FewShotREOutput(ModelOutput):
    """`logits` is [..., queries, relations]. `none_logits`, [..., queries], is "no relation" on their scale."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    none_logits: Tensor | None = None


class FewShotREModel(PreTrainedModel):
    """A method fills in `enhance` and `method_loss`. Only `encode` is costly; all after it is fp32."""

    config_class: Any = FewShotREConfig
    base_model_prefix = "fsre"
    _auto_class = "AutoModel"
    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = True
    _keys_to_ignore_on_load_unexpected = [r"position_ids$"]

    def __init__(self, config: Any, encoder: Any = None) -> None:
        super().__init__(config)
        if encoder is None:
            encoder = AutoModel.from_config(config.encoder_config, trust_remote_code=False)
        self.encoder = encoder
        if hasattr(encoder, "pooler"):
            encoder.pooler = None  # Unused weights stop distributed training.
        self.markers = nn.Embedding(4, self.get_input_embeddings().weight.shape[1])
        self.build_head(2 * config.encoder_config.hidden_size)
        config.custom_pipelines = {TASK: {"impl": f"pipeline_fsre.{FewShotREPipeline.__name__}", "pt": ["AutoModel"]}}
        self.post_init()

    @classmethod
    def from_encoder(cls, encoder: Any, **fields: Any) -> Self:
        """A new model around a loaded encoder. `fields` go to the config."""
        attention = encoder.config._attn_implementation
        return cls(cls.config_class(encoder_config=encoder.config, attn_implementation=attention, **fields), encoder)

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """transformers' method, except that it reads only safetensors and never makes up a missing tensor."""
        wants_info = kwargs.pop("output_loading_info", False)
        try:
            model, info = super().from_pretrained(
                name, *args, **kwargs | {"output_loading_info": True, "use_safetensors": True}
            )  # type: ignore[misc]
        except SafetensorError as error:
            raise ValueError(f"{name}: model.safetensors is damaged ({error})") from None
        if missing := sorted(info["missing_keys"]):
            raise ValueError(f"{name} lacks {len(missing)} tensor(s) of a {cls.__name__}: {', '.join(missing[:5])}")
        return (model, info) if wants_info else model

    def get_input_embeddings(self) -> Any:
        return self.encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.encoder.set_input_embeddings(value)

    def build_head(self, width: int) -> None:
        """Add the method's own layers, for vectors of this width."""

    def enhance(self, basic: Tensor, text_weight: Tensor, support: SupportVectors) -> Tensor:
        """The method's prototypes, [..., N, D], from the examples' means and the relation texts."""
        raise NotImplementedError

    def method_loss(
        self, queries: Tensor, labels: Tensor, prototypes: Tensor, support: SupportVectors
    ) -> Tensor | float:
        """What the method adds to cross-entropy."""
        return 0.0

    def encode(
        self, input_ids: Tensor, attention_mask: Tensor, marker_positions: Tensor, linears: Linears = plain_linears
    ) -> Tensor:
        """One vector for each sequence, [sequences, D], where D is twice the encoder's width."""
        vectors = torch.zeros(len(input_ids), 2 * self.config.encoder_config.hidden_size, device=self.device)
        for rows, length in batches(self, attention_mask):
            batch = input_ids[rows, :length], attention_mask[rows, :length], marker_positions[rows]
            rows, ids, mask, markers = (tensor.to(self.device, non_blocking=True) for tensor in (rows, *batch))
            vectors[rows] = encode_batch(self, ids, mask, markers, linears)
        return self._unit(vectors)

    def fit(self, support: SupportVectors) -> Classifier:
        """All that scoring needs of a support set, computed once."""
        config = self.config
        weight = torch.where(support.described, config.description_weight, config.name_weight)[..., None]
        weight = weight / support.counts.clamp(min=1) ** config.weight_decay_with_k
        if config.relation_vectors == "none":
            weight = torch.zeros_like(weight)
        return fit(config, self._unit(self.enhance(self._unit(support.means), weight, support)), support)

    def score(
        self, queries: Tensor, classifier: Classifier, allowed: Tensor | None = None, apart: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Logits [..., Q, N] and none logits [..., Q].

        `allowed`, shaped like the logits, rules relations out. `apart` counts the sentence ends within each query.
        """
        logits, none_logits = score(self.config, queries, classifier, allowed)
        return logits, none_logits if apart is None else none_logits + self.config.sentence_penalty * apart

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        marker_positions: Tensor,
        query_index: Tensor,
        support_index: Tensor,
        support_labels: Tensor,
        text_index: Tensor | None = None,
        described: Tensor | None = None,
        negative_index: Tensor | None = None,
        query_apart: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> FewShotREOutput:
        """Encode the sequences, and score the episodes that the indices make of them.

        Args:
            input_ids, attention_mask: [sequences, length], padded on the right.
            marker_positions: [sequences, 4].
            query_index, support_index, text_index, negative_index: rows of `input_ids`, shaped [..., Q], [..., S],
                [..., N] and [..., M]. Leading dimensions, if any, are episodes.
            support_labels: [S], the relation of each support item.
            described: [..., N], whether a relation's text has more than a name.
            query_apart: [..., Q], the sentence ends between a query's entities.
            labels: [..., Q], each query's relation, or -1 for none. They give `loss`.
        """
        vectors = self.encode(input_ids, attention_mask, marker_positions)
        with torch.autocast(vectors.device.type, enabled=False):
            queries, examples = vectors[query_index], vectors[support_index]
            if text_index is None or described is None:
                texts = examples.new_zeros(*examples.shape[:-2], int(support_labels.max()) + 1, examples.shape[-1])
                described = texts[..., 0].bool()
            else:
                texts = vectors[text_index]
            negatives = examples[..., :0, :] if negative_index is None else vectors[negative_index]
            support = SupportVectors(examples, support_labels, texts, described, negatives)
            classifier = self.fit(support)
            logits, none_logits = self.score(queries, classifier, apart=query_apart)
            loss = None
            if labels is not None:
                loss = self._shared_loss(logits, labels, support)
                loss = loss + self.method_loss(queries, labels, classifier.prototypes, support)
        return FewShotREOutput(loss, logits, none_logits)

    def _shared_loss(self, logits: Tensor, labels: Tensor, support: SupportVectors) -> Tensor:
        # "No relation" is a fixed score to beat. It competes only in a batch that has such a query, so closed-set
        # training is the papers'.
        none = torch.where((labels < 0).any(), self.config.scale * _TRAINING_THRESHOLD, -torch.inf)
        logits = torch.cat([none.expand(*logits.shape[:-1], 1), logits], -1).flatten(0, -2)
        loss = cross_entropy(logits, labels.flatten() + 1, reduction="sum") / max(1, len(logits))
        if self.config.text_loss_weight:
            to_text = self.config.scale * support.examples @ support.texts.mT
            own = support.labels.expand(to_text.shape[:-1]).flatten()
            loss = loss + self.config.text_loss_weight * cross_entropy(to_text.flatten(0, -2), own)
        return loss

    def _unit(self, vectors: Tensor) -> Tensor:
        return normalize(vectors, dim=-1, eps=1e-6) if self.config.normalize else vectors
