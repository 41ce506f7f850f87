"""Train one model on every fold of one corpus. Finished folds come from the cache."""

from intona.api import cross_validate
from intona.config.places import FEATURES, PREDICTIONS
from intona.config.schema import Config
from intona.project.exchange import count_train_stage, load_trial, outdated, scored_by_stage
from intona.project.stage import stage_pair
from intona.registry import able_models
from intona.training.jobs import train_folds
from intona.training.predictions import save_predictions


def main(config: Config) -> None:
    (corpus, model), able = stage_pair(), able_models(config)
    out = PREDICTIONS / corpus / f"{model}.npz"
    if not (own := scored_by_stage(config)[model]):  # The plan stage has said why.
        return save_predictions(out, [])
    # DVC runs one stage at a time, and one model keeps no more workers busy than it has folds. A
    # second stage shows that more than one model was asked for, so it trains the rest in one pool.
    if count_train_stage(corpus) == 2:
        train_folds([outdated(load_trial(corpus, able, config))], FEATURES / corpus)
    (evaluation,) = cross_validate([load_trial(corpus, own, config)], FEATURES / corpus)
    save_predictions(out, evaluation.runs)
