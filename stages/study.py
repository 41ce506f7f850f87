"""Run one paper's experiments on one corpus."""

from intona.config.schema import Config
from intona.project.exchange import full_studies
from intona.project.stage import RESULTS, stage_pair
from intona.studies.run import run_study


def main(config: Config) -> None:
    corpus, name = stage_pair()
    run_study(name, corpus, RESULTS / "studies" / corpus / name, config, full_studies())
