"""The types and ranges of the settings that belong to no one feature set or model.

Defaults and meanings are in params.yaml. These are plain dataclasses, which training code can use
without pydantic. It reads the bounds in each field's metadata when the settings load.
"""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Copy = Literal["noise", "channel", "speed", "room"]
Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class CorpusConfig:
    path: str
    pattern: str | None = None
    audio: str | None = None
    columns: dict[str, str | None] = field(default_factory=dict)
    tiers: dict[str, str | None] = field(default_factory=dict)

    @property
    def says_how(self) -> bool:
        """Whether the entry holds more than where the corpus is."""
        named = (*self.columns.values(), *self.tiers.values())
        return bool(self.pattern or self.audio) or any(text is not None for text in named)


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
class RatersConfig:
    train_on: Literal["majority", "shares"]


@dataclass(frozen=True)
class SplitConfig:
    protocol: str
    folds: int = field(metadata={"ge": 2})
    inner_folds: int = field(metadata={"ge": 2})
    train_on: tuple[str, ...]
    other_speakers: tuple[str, ...]
    seed: int = field(metadata={"ge": 0})
    scales: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class AdaptConfig:
    speaker: bool


@dataclass(frozen=True)
class AudioConfig:
    normalize_level: bool
    trim_silence: bool
    detector: Literal["silero", "energy"]


@dataclass(frozen=True)
class SelectConfig:
    groups: tuple[str, ...]
    columns: tuple[str, ...]


@dataclass(frozen=True)
class SearchConfig:
    trials: int = field(metadata={"ge": 1, "le": 1000})


@dataclass(frozen=True)
class BundleConfig:
    model: str


@dataclass(frozen=True)
class RunConfig:
    workers: int = field(metadata={"ge": 0})
    cluster: str | None


@dataclass(frozen=True)
class SharedSettings:
    corpora: tuple[str, ...] = field(metadata={"min_length": 1})
    models: tuple[str, ...] = field(metadata={"min_length": 1})
    target: str = field(metadata={"min_length": 1})
    paper: str | None
    paper_except: tuple[str, ...]
    seed: int = field(metadata={"ge": 0})
    repeats: int = field(metadata={"ge": 1})
    corpus: dict[str, CorpusConfig]
    demo: DemoConfig
    ingest: IngestConfig
    raters: RatersConfig
    split: SplitConfig
    adapt: AdaptConfig
    audio: AudioConfig
    select: SelectConfig
    search: SearchConfig
    bundle: BundleConfig
    run: RunConfig
    plugins: tuple[str, ...]
    precomputed: dict[str, str]


@dataclass(frozen=True)
class Config(SharedSettings):
    parts: dict[str, Any]  # The sections that feature sets and models declare, by name.
    # By dotted key, the values or the range to choose from. Its section holds the first of them.
    searched: dict[str, tuple[Any, ...] | str] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        """`config.svm` is `config.parts["svm"]`."""
        if name not in vars(self).get("parts", ()):
            raise AttributeError(name)
        return self.parts[name]

    def tree(self) -> dict[str, Any]:
        """As params.yaml has them."""
        tree = asdict(self)
        searched = tree.pop("searched")
        tree |= tree.pop("parts")
        for key, values in searched.items():
            section, name = key.split(".")
            tree[section][name] = values
        return tree
