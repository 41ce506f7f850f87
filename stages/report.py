"""Write the HTML report, and the models by rank."""

import dataclasses

from intona.config.places import REPORT, RESULTS
from intona.config.schema import Config
from intona.project.exchange import load_evaluations, with_audio
from intona.report.terminal import ranked_table
from intona.report.write import write_report
from intona.runtime.storage import write_text


def main(config: Config) -> None:
    evaluations = [
        dataclasses.replace(evaluation, manifest=with_audio(evaluation.manifest, config))
        for evaluation in load_evaluations(config)
    ]
    write_report(evaluations, REPORT)
    ranking = "\n\n".join(map(ranked_table, evaluations))
    write_text(RESULTS / "ranking.txt", f"{ranking}\n")
