"""Importing this registers our classes with transformers' Auto classes and its pipeline registry."""

from typing import Any

from transformers import AutoConfig, AutoModel, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from .configuration_fsre import TASK, KEPNConfig, ProtoConfig, SACTConfig
from .modeling_kepn import KEPNForFewShotRE
from .modeling_proto import ProtoForFewShotRE
from .modeling_sact import SACTForFewShotRE
from .pipeline_fsre import FewShotREPipeline
from .processing_fsre import FewShotREProcessor

__all__ = ["MODELS", "FewShotREPipeline", "FewShotREProcessor", "KEPNConfig", "ProtoConfig", "SACTConfig"]
MODELS: dict[str, Any] = {"kepn": KEPNForFewShotRE, "sact": SACTForFewShotRE, "proto": ProtoForFewShotRE}

for _model in MODELS.values():
    AutoConfig.register(_model.config_class.model_type, _model.config_class, exist_ok=True)
    AutoModel.register(_model.config_class, _model, exist_ok=True)
    AutoProcessor.register(_model.config_class, FewShotREProcessor, exist_ok=True)
PIPELINE_REGISTRY.register_pipeline(TASK, FewShotREPipeline, pt_model=AutoModel)
