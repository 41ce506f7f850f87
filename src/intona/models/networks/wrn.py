"""The ensemble paper's wide residual network on spectrogram segments."""

from dataclasses import dataclass, field
from typing import Any

from intona.models.networks.declaration import network


@dataclass(frozen=True)
class WrnSettings:
    blocks: int = field(metadata={"ge": 1})
    width: int = field(metadata={"ge": 1})
    segment_frames: int = field(metadata={"ge": 32})
    groups: int = field(metadata={"ge": 3, "le": 4})


def _body(columns: int, settings: WrnSettings) -> Any:
    from intona.models.networks.wrn_layers import WrnBody

    return WrnBody(columns, settings)


WRN = network(
    "wrn",
    _body,
    "spectrogram",
    WrnSettings,
    about="a wide residual network on spectrogram segments",
)
