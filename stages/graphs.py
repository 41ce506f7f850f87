"""Build each active model's edge weights."""

from intona.api import build_graphs
from intona.config.places import GRAPHS
from intona.config.schema import Config
from intona.project.exchange import stage_models
from intona.runtime.storage import write_arrays


def main(config: Config) -> None:
    for name, models in stage_models(config).items():
        write_arrays(GRAPHS / f"{name}.npz", build_graphs(models))
