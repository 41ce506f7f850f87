"""Build the graphs' edge weights. Without a graph model, DGL is not needed."""

from intona.config.schema import Config
from intona.graphs.build import graph_weights
from intona.registry import uses_graph
from intona.project.stage import GRAPHS, active_models, run
from intona.runtime.storage import write_arrays


def main(config: Config) -> None:
    needed = uses_graph(active_models(config), config)
    write_arrays(GRAPHS, {"weights": graph_weights(config.graph)} if needed else {})


if __name__ == "__main__":
    run(main)
