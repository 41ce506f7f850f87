"""The one judge of what is stale: a key for each stage, which changes when the stage must run.

A key covers the stage's code with the libraries that it uses, its settings, and the files that
the settings name, such as recordings and an encoder's weights. DVC adds earlier stages' outputs.
"""

import logging
import os
from importlib.metadata import version

from intona.api import require_emotions
from intona.audio.silero import network_key
from intona.config.papers import PAPERS, say_paper, statement
from intona.config.places import SCRIPTS
from intona.config.schema import Config
from intona.corpus.ingest import ingest
from intona.corpus.locate import DEMO, root_of
from intona.project.exchange import active_models, scored_by_stage, stage_models, study_settings
from intona.registry import Registry, model_specs, parts_of, say_left_out, sections_of
from intona.runtime.errors import IntonaError, log, unknown
from intona.runtime.keys import code_key, digest
from intona.splits.protocols import protocol_named


def check_params(config: Config) -> None:
    """Refuse what would stop a later stage."""
    protocol_named(config.split.protocol)
    say_paper(config)
    say_left_out(config.models, active_models(config), config)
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
    """The key of its manifest. Only recordings that are new or changed are decoded for it."""
    root_of(corpus, config)  # A download is announced here. Warnings are left to the ingest stage.
    logging.disable(logging.WARNING)
    try:
        return ingest(corpus, config).key()
    finally:
        logging.disable(logging.NOTSET)


def _study_inputs(config: Config) -> object:
    """A study trains models that need not be active, and chooses some feature sets itself."""
    studies, full, asked = study_settings(config)
    if not studies:
        return None
    models = model_specs([asked] if {*studies} - {*PAPERS} else [], config)
    if {*studies} & {*PAPERS}:
        require_emotions(config)
        models += model_specs(["gcn_bilstm", "gmm", "ensemble"], config)
    return full, [model.key for model in models], [part.code for part in Registry().parts]


def stage_keys(config: Config) -> dict[str, str]:
    """The keys of the project in the working directory, by their names in data/plans."""
    # The target and the votes reach training through the manifests.
    members, learning = stage_models(config), (config.seed, config.repeats, config.raters.train_on)
    features = {
        name: [(request.spec.key, request.folder) for m in own for request in m.requests]
        for name, own in members.items()
    }
    graphs = {name: [(m.name, m.graphs) for m in own] for name, own in members.items()}
    (bundled,), stages = model_specs([config.bundle.model], config), scored_by_stage(config)
    described = sections_of(parts_of([bundled]))
    # details.json and the model card say how the settings differ from a paper's.
    scored, paper = bundled.name in config.models, statement(config)
    # Reports and MLflow runs quote the settings. The manifests stand for `corpus`.
    quoted = {k: v for k, v in config.tree().items() if k not in ("run", "corpus", "plugins")}
    server = [os.environ.get(f"MLFLOW_{name}") for name in ("TRACKING_URI", "EXPERIMENT_NAME")]
    study = _study_inputs(config)  # It may refuse, so it comes before any corpus is read.
    inputs: dict[str, object] = {
        **{f"ingest/{corpus}": _corpus_key(corpus, config) for corpus in config.corpora},
        "split": config.split,
        "features": (features, config.audio, config.adapt, network_key()),
        "graphs": graphs,
        **{
            f"train/{name}": (stages.get(name), [m.key for m in own], learning)
            for name, own in members.items()
        },
        "aggregate": (config.corpora, config.models, config.split, config.adapt, paper),
        "bundle": (bundled.key, described, learning, config.split, scored, paper),
        "report": (quoted, version("intona")),
        "track": (quoted, server),
    }
    if study:
        inputs["study"] = quoted, study
    return {
        name: digest(code_key((SCRIPTS / f"{name.partition('/')[0]}.py").read_bytes()), value)
        for name, value in inputs.items()
    }
