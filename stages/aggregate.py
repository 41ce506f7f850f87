"""Pool the folds into scores, predictions per utterance and the data of `dvc plots`."""

from intona.config.places import METRICS, RESULTS
from intona.config.schema import Config
from intona.evaluation.result_files import write_metrics, write_plots, write_predictions
from intona.project.exchange import load_evaluations


def main(config: Config) -> None:
    evaluations = load_evaluations(config)
    write_metrics(evaluations, METRICS)
    write_predictions(evaluations, RESULTS / "predictions.csv")
    write_plots(evaluations, RESULTS / "plots")
