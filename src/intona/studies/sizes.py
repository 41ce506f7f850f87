"""The sizes of the Tibetan paper's networks, so that they can be compared like with like."""

import bisect

from intona.config.schema import Config
from intona.models.networks.tibetan import DESIGNS
from intona.registry import model_specs
from intona.settings import with_overrides


def parameters(model: str, config: Config, classes: int) -> int:
    """How many weights the network learns, the classifier included."""
    import torch

    from intona.models.networks.base import Network
    from intona.models.networks.tibetan_layers import TibetanBody

    (spec,), (front, recurrence, _) = model_specs([model], config), DESIGNS[model]
    request = spec.requests[0]
    columns = request.width or len(request.spec.columns)
    with torch.random.fork_rng([]):
        body = TibetanBody(front, recurrence, columns, spec.settings["network"], 0)
        return sum(p.numel() for p in Network(body, columns, classes, 0).parameters())


def like_width(model: str, smaller: str, config: Config, classes: int) -> int:
    """The `network.hidden` that brings `model` nearest to the size of `smaller`."""
    goal = parameters(smaller, config, classes)

    def excess(width: int) -> int:
        return parameters(model, with_overrides(config, {"network.hidden": width}), classes) - goal

    widths = range(1, config.tree()["network"]["hidden"] + 1)
    above = bisect.bisect_left(widths, 0, key=excess)
    return min(widths[max(0, above - 1) : above + 1], key=lambda width: abs(excess(width)))
