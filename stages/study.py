"""Run one paper's experiments on one corpus."""

from intona.config.places import RESULTS
from intona.config.schema import Config
from intona.project.exchange import study_settings
from intona.project.stage import stage_pair
from intona.studies.run import run_study


def main(config: Config) -> None:
    corpus, name = stage_pair()
    _, full = study_settings()
    run_study(name, corpus, RESULTS / "studies" / corpus / name, config, full)
