"""The one judge of what is stale: a key for each stage, which changes when the stage must run.

A key covers the stage's code with the libraries that it uses, its settings, and anything outside
the project, such as recordings and an encoder's weights. DVC adds the earlier stages' outputs.
"""

import logging
import os
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from intona.config.schema import Config
from intona.corpus.ingest import ingest
from intona.corpus.locate import DEMO, root_of
from intona.models.interface import with_members
from intona.project.exchange import active_models, full_studies
from intona.registry import Registry
from intona.runtime.errors import IntonaError, log, unknown
from intona.runtime.keys import code_key, digest
from intona.splits.protocols import protocol_named


def check_params(config: Config) -> None:
    """Refuse what would stop a later stage."""
    protocol_named(config.split.protocol)
    active_models(config)
    for corpus in config.corpora:
        if corpus != DEMO and corpus not in config.corpus:
            raise unknown("name in corpora", corpus, [DEMO, *config.corpus])
        if "/" in corpus or corpus.startswith("."):
            raise IntonaError(f"corpora: '{corpus}' names files. Leave out '/' and a leading '.'.")
        if config.split.protocol == "cross_corpus" and set(config.split.train_on) == {corpus}:
            raise IntonaError(
                f"DVC scores every corpus in `corpora`, and {corpus} has no other to train on. "
                "List two or more in split.train_on: each then trains on the rest."
            )
    if inactive := [name for name in config.split.train_on if name not in config.corpora]:
        raise IntonaError(
            f"split.train_on names {', '.join(inactive)}, but DVC reads only the corpora in "
            "`corpora`. List them there too."
        )
    mine = config.corpus.get("mine")
    if mine and "mine" not in config.corpora and (mine.says_how or mine.path != "data/raw/mine"):
        log.warning("corpus.mine is not read, since `corpora` does not list mine.")


def _corpus_key(corpus: str, config: Config) -> str:
    """Of its manifest. Only recordings that are new or changed are decoded for it."""
    root_of(corpus, config)  # A download announces itself, and the ingest stage says the rest.
    logging.disable(logging.WARNING)
    try:
        return digest(replace(ingest(corpus, config), roots={}))
    finally:
        logging.disable(logging.NOTSET)


def stage_keys(config: Config, scripts: Path) -> dict[str, str]:
    """By the stage's name, with `/` and its corpus or model where each has a key of its own."""
    models, seeds = active_models(config), (config.seed, config.repeats)
    reads = {
        m.name: [(r.spec.key, r.folder) for x in with_members([m]) for r in x.requests]
        for m in models
    }
    graphs = {
        m.name: [(x.name, x.settings.get("graph")) for x in with_members([m])] for m in models
    }
    # Results state every setting, but those that say where things are.
    stated = {k: v for k, v in config.tree().items() if k not in ("run", "corpus", "plugins")}
    store = [os.environ.get(f"MLFLOW_{name}") for name in ("TRACKING_URI", "EXPERIMENT_NAME")]
    bundled = next(model for model in models if model.name == config.bundle.model)
    inputs: dict[str, object] = {
        **{f"ingest/{corpus}": _corpus_key(corpus, config) for corpus in config.corpora},
        "split": config.split,
        "features": (reads, config.audio, config.adapt),
        "graphs": graphs,
        **{f"train/{model.name}": (model.key, seeds) for model in models},
        "aggregate": (config.corpora, config.models, config.split, config.adapt),
        "bundle": (bundled.key, seeds, config.split, bundled.name in config.models),
        # A study trains models that need not be active.
        "study": (stated, full_studies(), [part.code for part in Registry().parts]),
        "report": (stated, version("intona")),
        "track": (stated, store),
    }
    return {
        name: digest(code_key((scripts / f"{name.partition('/')[0]}.py").read_bytes()), value)
        for name, value in inputs.items()
    }
