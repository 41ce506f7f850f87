"""Log the runs, the report and the bundles to MLflow. What is already there is not logged again."""

from intona.config.schema import Config
from intona.project.evaluations import load_evaluations
from intona.project.stage import BUNDLES, MLFLOW, REPORT, TRACKED, project_root, run
from intona.runtime.storage import write_json
from intona.tracking.models import log_bundle
from intona.tracking.runs import track


def main(config: Config) -> None:
    evaluations, store = load_evaluations(config), project_root() / MLFLOW
    track(evaluations, store, REPORT / "report.html")
    for evaluation in evaluations:
        log_bundle(BUNDLES / evaluation.manifest.name, store)
    write_json(TRACKED, {e.manifest.name: e.models for e in evaluations})


if __name__ == "__main__":
    run(main)
