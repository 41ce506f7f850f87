"""Cross-entropy, alone or with center loss; for a rating, the squared error."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from intona.models.networks.declaration import Training


def center_loss(embeddings: Tensor, targets: Tensor, centres: Tensor) -> Tensor:
    """Half the squared distance of each embedding from its emotion's centre: [batch]."""
    return (embeddings - targets @ centres).square().sum(1) / 2


class Loss(nn.Module):
    """The centres are parameters, learned by back-propagation as in the Tibetan paper.

    Center loss is least when all embeddings are one point, and a network that has yet to tell
    the emotions apart goes there and stays. So at first the centres only follow the embeddings,
    and their pull grows over the second quarter of the epochs.
    """

    weights: Tensor

    def __init__(self, settings: Training, weights: Tensor, width: int) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("weights", weights)
        if settings.loss == "ce_center":
            self.centres = nn.Parameter(torch.zeros(len(weights), width))

    def forward(self, logits: Tensor, embeddings: Tensor, targets: Tensor, epoch: int) -> Tensor:
        if logits.shape[1] == 1:
            return F.mse_loss(logits, targets)
        smoothing, shares = self.settings.label_smoothing, targets @ self.weights / len(targets)
        # The weighted mean of F.cross_entropy, with fewer operations to differentiate.
        wanted = targets * (smoothing - 1) - smoothing / logits.shape[1]
        loss = (logits.log_softmax(1) * (wanted * shares[:, None])).sum()
        if self.settings.loss == "ce_center":
            pull = min(1.0, max(0.0, 4 * epoch / self.settings.epochs - 1))
            held = torch.lerp(embeddings.detach(), embeddings, pull)  # Scales only the gradient.
            loss += self.settings.center_weight * shares @ center_loss(held, targets, self.centres)
        return loss
