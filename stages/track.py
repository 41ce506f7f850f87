"""Print the models by rank, and log the runs, the report and the bundles to MLflow."""

import os

from intona.config.places import BUNDLES, MLFLOW, REPORT, RESULTS
from intona.config.schema import Config
from intona.project.exchange import LOGGED, load_evaluations
from intona.runtime.errors import log
from intona.runtime.storage import write_json
from intona.tracking.models import log_bundle
from intona.tracking.runs import track


def main(config: Config) -> None:
    # Printed here, since DVC may restore the report from its cache without running that stage.
    print((RESULTS / "ranking.txt").read_text("utf-8"), end="", flush=True)
    log.info(f"Report: {REPORT / 'report.html'}")
    # An experiment in a temporary copy logs to the original project.
    evaluations, store = load_evaluations(config), os.environ["DVC_ROOT"] / MLFLOW
    track(evaluations, store, REPORT / "report.html")
    for evaluation in evaluations:
        log_bundle(BUNDLES / evaluation.manifest.name, store)
    write_json(LOGGED, [run.key for evaluation in evaluations for run in evaluation.runs])
