"""Build each active model's edge weights. Without a graph model, DGL is not needed."""

from intona.api import build_graphs
from intona.config.places import GRAPHS
from intona.config.schema import Config
from intona.project.exchange import active_models
from intona.runtime.storage import write_arrays


def main(config: Config) -> None:
    for model in active_models(config):
        write_arrays(GRAPHS / f"{model.name}.npz", build_graphs([model]))
