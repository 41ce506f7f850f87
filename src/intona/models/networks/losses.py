"""Cross-entropy, alone or with center loss."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from intona.config.schema import ModelConfig


def center_loss(embeddings: Tensor, targets: Tensor, centres: Tensor) -> Tensor:
    """Half the squared distance of each embedding from its emotion's centre: [batch]."""
    return (embeddings - targets @ centres).square().sum(1) / 2


class Loss(nn.Module):
    """The centres are parameters, learned by back-propagation as in the Tibetan paper."""

    weights: Tensor

    def __init__(self, settings: ModelConfig, weights: Tensor, width: int) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("weights", weights)
        if settings.loss == "ce_center":
            self.centres = nn.Parameter(torch.zeros(len(weights), width))

    def forward(self, logits: Tensor, embeddings: Tensor, targets: Tensor) -> Tensor:
        smoothing = self.settings.label_smoothing
        each = F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)
        if self.settings.loss == "ce_center":
            each = each + self.settings.center_weight * center_loss(
                embeddings, targets, self.centres
            )
        return (each * (targets @ self.weights)).mean()
