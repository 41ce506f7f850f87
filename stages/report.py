"""Write the HTML report, and print the models by rank."""

import dataclasses

from intona.config.schema import Config
from intona.runtime.errors import log
from intona.project.evaluations import load_evaluations
from intona.project.manifests import with_audio
from intona.project.stage import REPORT, RESULTS, run
from intona.report.terminal import ranked_table
from intona.report.write import write_report
from intona.runtime.storage import write_text


def main(config: Config) -> None:
    evaluations = [
        dataclasses.replace(evaluation, manifest=with_audio(evaluation.manifest, config))
        for evaluation in load_evaluations(config)
    ]
    page = write_report(evaluations, REPORT)
    ranking = "\n\n".join(map(ranked_table, evaluations))
    write_text(RESULTS / "ranking.txt", f"{ranking}\n")
    print(ranking, flush=True)
    log.info(f"Report: {page}")


if __name__ == "__main__":
    run(main)
