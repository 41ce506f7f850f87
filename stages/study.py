"""Run one paper's experiments on one corpus."""

from pathlib import Path

import yaml

from intona.config.schema import Config
from intona.runtime.errors import IntonaError
from intona.project.stage import RESULTS, run, stage_pair
from intona.studies.run import run_study


def main(config: Config) -> None:
    corpus, name = stage_pair()
    full = yaml.safe_load(Path("studies.yaml").read_bytes())["full_studies"]
    if not isinstance(full, bool):
        raise IntonaError(f"studies.yaml: full_studies cannot be {full!r}. Write true or false.")
    run_study(name, corpus, RESULTS / "studies" / corpus / name, config, full)


if __name__ == "__main__":
    run(main)
