"""The prototypical network of Snell et al. (2017), the baseline of both papers."""

from torch import Tensor

from .configuration_fsre import ProtoConfig
from .layers import SupportVectors
from .modeling_base import FewShotREModel


class ProtoForFewShotRE(FewShotREModel):
    """A relation's prototype is the mean of its examples."""

    config_class = ProtoConfig

    def enhance(self, basic: Tensor, text_weight: Tensor, support: SupportVectors) -> Tensor:
        return basic
