"""From a corpus to a bundle, in one call."""

from pathlib import Path

from intona.api import check_names, prepare, read_corpus
from intona.settings import load_config
from intona.config.schema import Config
from intona.training.jobs import cross_validate
from intona.evaluation.results import Evaluation
from intona.registry import with_members
from intona.inference.bundle import check_replaceable
from intona.inference.packing import write_bundle
from intona.splits.protocols import make_folds
from intona.runtime.storage import scratch_folder


def train(
    corpus: str | Path,
    model: str | None,
    out: str | Path,
    config: Config | None = None,
    *,
    score: bool = False,
) -> Path:
    """Fit a model (None: bundle.model) on a whole corpus and save it as the bundle `out`.

    With `score`, it is cross-validated first for its card, reusing the folds in the cache.
    """
    config, out = config or load_config(), Path(out)
    models = (model or config.bundle.model,)
    check_names(config)
    with_members(models, config)
    check_replaceable(out)
    manifest = read_corpus(corpus, config)
    folds = make_folds(manifest, config.split) if score else []
    with scratch_folder() as folder:
        experiment, evaluation = prepare(manifest, models, config, folder), None
        if score:
            (runs,) = cross_validate([(experiment, models, folds)])
            evaluation = Evaluation(manifest, config, folds, runs)
        write_bundle(experiment, manifest, models[0], out, evaluation)
    return out
