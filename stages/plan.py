"""Write a key for each stage, which changes when that stage must run again."""

from intona.config.places import PLANS
from intona.config.schema import Config
from intona.project.exchange import start_run
from intona.project.params_file import with_typed_settings
from intona.project.pins import check_pin
from intona.project.staleness import check_params, stage_keys
from intona.runtime.storage import write_text


def main(config: Config) -> None:
    check_pin()
    check_params(config := with_typed_settings(config))
    start_run()
    for stage, key in stage_keys(config).items():
        write_text(PLANS / stage, f"{key}\n")
