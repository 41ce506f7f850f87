"""Write a key for each stage, which changes when that stage must run again."""

from pathlib import Path

from intona.config.schema import Config
from intona.project.scaffold import check_pin
from intona.project.stage import PLANS, STARTED
from intona.project.staleness import check_params, stage_keys
from intona.runtime.storage import write_text


def main(config: Config) -> None:
    check_pin()
    check_params(config)
    STARTED.unlink(missing_ok=True)
    for stage, key in stage_keys(config, Path("stages")).items():
        write_text(PLANS / stage, f"{key}\n")
