"""Run one study on one corpus."""

from intona.config.places import RESULTS
from intona.config.schema import Config
from intona.project.exchange import study_settings
from intona.project.stage import stage_pair
from intona.studies.questions import QUESTIONS, run_question
from intona.studies.run import run_study


def main(config: Config) -> None:
    corpus, name = stage_pair()
    (_, full, model), out = study_settings(config), RESULTS / "studies" / corpus / name
    if name in QUESTIONS:
        run_question(name, corpus, model, out, config, full)
    else:
        run_study(name, corpus, out, config, full)
