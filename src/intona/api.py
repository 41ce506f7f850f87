"""The pipeline's steps as Python functions. The command line and the DVC stages call these."""

from collections.abc import Sequence
from pathlib import Path

from intona.settings import load_config
from intona.config.schema import Config
from intona.corpus.audit import audit
from intona.corpus.combine import combine
from intona.corpus.ingest import ingest, ingest_together
from intona.corpus.manifest import Manifest
from intona.runtime.errors import log, unknown
from intona.training.jobs import Experiment, cross_validate
from intona.evaluation.results import Evaluation
from intona.features.cache import build_stores
from intona.features.saved import save_features
from intona.features.sets import Request
from intona.graphs.build import graph_weights
from intona.registry import MODELS, stored_requests, uses_graph, with_members
from intona.splits.protocols import make_folds, protocol_named
from intona.runtime.storage import scratch_folder


def check_names(config: Config) -> None:
    """Refuse an unknown model, feature set, protocol or encoder before any work starts."""
    protocol_named(config.split.protocol)
    with_members((*config.models, config.bundle.model, "fusion"), config)
    stored_requests(tuple(MODELS), config)
    encoders = [name for name, entry in MODELS.items() if "encoder" in entry.sections]
    for name in config.encoder.checkpoints.keys() - encoders:
        raise unknown("key of encoder.checkpoints", name, encoders)


def pooled(main: Manifest, others: list[Manifest], config: Config) -> Manifest:
    """The corpus with those of `split.train_on`, which only ever train."""
    others = [other for other in others if other != main]
    return combine(main, others, config)


def read_corpus(corpus: str | Path, config: Config) -> Manifest:
    main, *others = ingest_together([corpus, *config.split.train_on], config)
    return pooled(main, others, config)


def prepare(
    manifest: Manifest, models: tuple[str, ...], config: Config, folder: Path
) -> Experiment:
    """Build the graphs and, under `folder`, the features that these models train on."""
    graph = graph_weights(config.graph) if uses_graph(models, config) else None
    build_stores(manifest, stored_requests(models, config), config, folder)
    return Experiment.of(manifest, folder, graph, config)


def evaluate(
    corpus: str | Path, models: Sequence[str] | None = None, config: Config | None = None
) -> Evaluation:
    """Cross-validate models on a corpus: a table, a folder or a name from the settings."""
    config = config or load_config()
    names = tuple(models or config.models)
    check_names(config)
    with_members(names, config)
    manifest = read_corpus(corpus, config)
    folds = make_folds(manifest, config.split)
    for warning in audit(manifest, [(f.name, f.train, f.test) for f in folds]).warnings:
        log.warning(warning)
    with scratch_folder() as folder:
        (runs,) = cross_validate([(prepare(manifest, names, config, folder), names, folds)])
    return Evaluation(manifest, config, folds, runs)


def extract_features(
    corpus: str | Path, sets: Sequence[str], out: str | Path, config: Config | None = None
) -> Manifest:
    """Write each set to `out/<set>/`, and the rows that they describe to `out/manifest.json`."""
    config, out = config or load_config(), Path(out)
    requests = [Request(name) for name in sets]
    for request in requests:
        _ = request.stored  # Refuses an unknown name.
    manifest = ingest(corpus, config)
    save_features(manifest, sets, config, out)
    return manifest
