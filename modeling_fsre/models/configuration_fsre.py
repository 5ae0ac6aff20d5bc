"""Configs of the three methods. The defaults are the papers' settings; recipes change them."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig

FORMAT_VERSION = 2
TASK = "few-shot-relation-extraction"


class FewShotREConfig(PreTrainedConfig):
    """What the methods share.

    Args:
        encoder_config: the config of any BERT-like encoder.
        format_version: the layout of the checkpoint. A release opens its own and all earlier ones.
        entity_weight: the share of an entity's mean token state in its vector; the rest is its start marker's state.
        normalize: give vectors and prototypes length 1, so that scores are cosines and not dot products.
        scale: multiplies the scores into logits.
        relation_vectors: the states of the relation text that are used: "both", "global", "local" or "none".
            A processor with `marked_text` puts a head and a tail in place of the global and the local vector.
        description_weight: the weight of a relation text with a description, beside one example.
        name_weight: the same for a bare name.
        weight_decay_with_k: with K examples, the text's weight is divided by K to this power.
        text_loss_weight: the weight of a loss from each support item to its relation's text.
        ridge_weight: how far a ridge fit to the examples corrects the prototypes. Needs `normalize`.
        negative_weight: the same for the fit with negatives, which decides whether a relation holds at all.
        none_score, none_drop: a relation with K examples holds above a cosine of none_score - none_drop / (K + 1).
            One without examples counts as K = 1.
        sentence_penalty: added to the logit of "no relation" for each sentence end between the entities.
        default_support: a support mapping for calls that give none, such as the Hub widget's.
    """

    _auto_class = "AutoConfig"
    sub_configs = {"encoder_config": AutoConfig}

    encoder_config: Any = None
    format_version: int = FORMAT_VERSION
    entity_weight: float = 0.0
    normalize: bool = False
    scale: float = 1.0
    relation_vectors: str = "both"
    description_weight: float = 1.0
    name_weight: float = 1.0
    weight_decay_with_k: float = 0.0
    text_loss_weight: float = 0.0
    ridge_weight: float = 0.0
    negative_weight: float = 0.5
    none_score: float = 0.58
    none_drop: float = 0.41
    sentence_penalty: float = 3.0
    default_support: dict[str, Any] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(f"this checkpoint has format {self.format_version}; upgrade fsre to open it")
        self.check_choice("relation_vectors", "both", "global", "local", "none")
        if self.encoder_config is None:
            self.encoder_config = AutoConfig.for_model("bert")
        elif isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        super().__post_init__(**kwargs)

    def check_choice(self, field: str, *choices: str) -> None:
        if getattr(self, field) not in choices:
            raise ValueError(f"{field} must be one of {', '.join(choices)}, not {getattr(self, field)!r}")

    def get_text_config(self, *args: Any, **kwargs: Any) -> PreTrainedConfig:
        return self.encoder_config


class ProtoConfig(FewShotREConfig):
    """The plain prototypical network, which reads no relation text."""

    model_type = "fsre-proto"

    relation_vectors: str = "none"


class KEPNConfig(FewShotREConfig):
    """KEPN. `FewShotREConfig` has the shared fields.

    Args:
        fusion: how the relation text joins the prototype: the paper's "gate", or for its ablations "add",
            "concatenate", "weighted_gate" or "attention".
        metric_loss: the paper's "cluster" loss, or "triplet" or "none".
        margin: the margin of that loss.
        alpha: its weight beside cross-entropy.
    """

    model_type = "fsre-kepn"

    fusion: str = "gate"
    metric_loss: str = "cluster"
    margin: float = 0.5
    alpha: float = 0.5

    def __post_init__(self, **kwargs: Any) -> None:
        self.check_choice("fusion", "gate", "add", "concatenate", "weighted_gate", "attention")
        self.check_choice("metric_loss", "cluster", "triplet", "none")
        super().__post_init__(**kwargs)


class SACTConfig(FewShotREConfig):
    """SACT. `FewShotREConfig` has the shared fields.

    Args:
        prototype_heads: heads of the self-attention across prototypes; 0 leaves it out.
        gamma: the weight of the contrastive-center loss; 0 leaves it out.
        delta: keeps that loss's denominator from zero.
    """

    model_type = "fsre-sact"

    prototype_heads: int = 8
    gamma: float = 1.0
    delta: float = 1.0
