"""The types and ranges of the settings. Their defaults and meanings are in params.yaml.

These are plain dataclasses, which training code can use without pydantic. It reads the bounds in
each field's metadata when the settings load.
"""

from dataclasses import dataclass, field
from typing import Literal

Copy = Literal["noise", "channel", "speed"]
Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class CorpusConfig:
    path: str
    pattern: str | None = None
    audio: str | None = None
    columns: dict[str, str | None] = field(default_factory=dict)

    @property
    def says_how(self) -> bool:
        """Whether the entry holds more than where the corpus is."""
        return bool(self.pattern or self.audio) or any(c is not None for c in self.columns.values())


@dataclass(frozen=True)
class DemoConfig:
    speakers: int = field(metadata={"ge": 2, "le": 200})
    sentences: int = field(metadata={"ge": 1, "le": 200})
    seed: int = field(metadata={"ge": 0})


@dataclass(frozen=True)
class IngestConfig:
    label_map: dict[str, str]
    drop_labels: tuple[str, ...]
    skip_bad_files: bool
    channel: str | None = None
    na_speaker: Literal["name", "missing"] | None = None


@dataclass(frozen=True)
class SplitConfig:
    protocol: str
    folds: int = field(metadata={"ge": 2})
    inner_folds: int = field(metadata={"ge": 2})
    train_on: tuple[str, ...]
    other_speakers: tuple[str, ...]
    seed: int = field(metadata={"ge": 0})


@dataclass(frozen=True)
class AdaptConfig:
    speaker: bool


@dataclass(frozen=True)
class AudioConfig:
    normalize_level: bool
    trim_silence: bool


@dataclass(frozen=True)
class FramesConfig:
    window_ms: int = field(metadata={"ge": 10, "le": 100})
    hop_ms: int = field(metadata={"ge": 2, "le": 100})
    f0_floor_hz: float = field(metadata={"ge": 40, "le": 150})
    f0_ceiling_hz: float = field(metadata={"ge": 200, "le": 1000})


@dataclass(frozen=True)
class PraatConfig:
    moment_power: float = field(metadata={"gt": 0, "le": 4})
    gender_ceilings: bool


@dataclass(frozen=True)
class GraphConfig:
    topology: Literal["chain", "cycle"]
    directed: bool
    propagation: Literal["kipf", "sum", "laplacian"]


@dataclass(frozen=True)
class ModelConfig:
    loss: Literal["ce", "ce_center"]
    center_weight: float = field(metadata={"ge": 0})
    epochs: int = field(metadata={"ge": 1})
    min_epochs: int = field(metadata={"ge": 0})
    patience: int = field(metadata={"ge": 1})
    batch_size: int = field(metadata={"ge": 1})
    learning_rate: float = field(metadata={"gt": 0})
    weight_decay: float = field(metadata={"ge": 0})
    label_smoothing: float = field(metadata={"ge": 0, "lt": 1})
    dropout: float = field(metadata={"ge": 0, "lt": 1})
    balance: Literal["weights", "sampling", "none"]
    refit_share: float = field(metadata={"ge": 0, "le": 1})
    device: Device


@dataclass(frozen=True)
class AugmentConfig:
    copies: tuple[Copy, ...]
    time_mask: float = field(metadata={"ge": 0, "lt": 1})
    feature_mask: float = field(metadata={"ge": 0, "lt": 1})
    offset: float = field(metadata={"ge": 0})
    mixup: float = field(metadata={"ge": 0})


@dataclass(frozen=True)
class NetworkConfig:
    features: str
    hidden: int = field(metadata={"ge": 1})
    pool_frames: int = field(metadata={"ge": 1})


@dataclass(frozen=True)
class RnnConfig:
    features: str
    window_frames: int = field(metadata={"ge": 1})
    hidden: int = field(metadata={"ge": 1})
    peepholes: bool
    pooling: Literal["mean", "attention"]


@dataclass(frozen=True)
class WrnConfig:
    blocks: int = field(metadata={"ge": 1})
    width: int = field(metadata={"ge": 1})
    segment_frames: int = field(metadata={"ge": 32})


@dataclass(frozen=True)
class GmmConfig:
    features: str
    columns: tuple[str, ...]
    components: int = field(metadata={"ge": 1, "le": 8192})
    method: Literal["map", "em"]
    iterations: int = field(metadata={"ge": 1})
    variance_floor: float = field(metadata={"gt": 0, "le": 1})
    relevance: float = field(metadata={"gt": 0})
    nuisance_directions: int = field(metadata={"ge": 0})
    copies: tuple[Copy, ...]


@dataclass(frozen=True)
class SvmConfig:
    loss: Literal["squared", "hinge"]
    copies: tuple[Copy, ...]


@dataclass(frozen=True)
class FusionConfig:
    members: tuple[str, ...] = field(metadata={"min_length": 2})


@dataclass(frozen=True)
class EncoderConfig:
    checkpoints: dict[str, str]
    depth: tuple[float, float]
    precision: Literal["auto", "float32"]
    copies: tuple[Copy, ...]


@dataclass(frozen=True)
class BundleConfig:
    model: str


@dataclass(frozen=True)
class RunConfig:
    workers: int = field(metadata={"ge": 0})
    cluster: str | None


@dataclass(frozen=True)
class Config:
    # Nested sections inherit this. A label or corpus name such as 1 stays text.
    __pydantic_config__ = {  # noqa: RUF012
        "extra": "forbid",
        "coerce_numbers_to_str": True,
        "allow_inf_nan": False,
    }

    corpora: tuple[str, ...] = field(metadata={"min_length": 1})
    models: tuple[str, ...] = field(metadata={"min_length": 1})
    seed: int = field(metadata={"ge": 0})
    repeats: int = field(metadata={"ge": 1})
    corpus: dict[str, CorpusConfig]
    demo: DemoConfig
    ingest: IngestConfig
    split: SplitConfig
    adapt: AdaptConfig
    audio: AudioConfig
    frames: FramesConfig
    praat: PraatConfig
    graph: GraphConfig
    model: ModelConfig
    augment: AugmentConfig
    network: NetworkConfig
    rnn: RnnConfig
    wrn: WrnConfig
    gmm: GmmConfig
    svm: SvmConfig
    fusion: FusionConfig
    encoder: EncoderConfig
    bundle: BundleConfig
    run: RunConfig
