"""Read and check every recording of a corpus, and audit it."""

import dataclasses

from intona.config.places import MANIFESTS, RESULTS
from intona.config.schema import Config
from intona.corpus.audit import audit, audit_text
from intona.corpus.ingest import ingest
from intona.project.stage import stage_item
from intona.runtime.storage import write_json


def main(config: Config) -> None:
    manifest = ingest(stage_item(), config)
    manifest.save(MANIFESTS / f"{manifest.name}.json")
    findings = audit(manifest)
    write_json(RESULTS / "audits" / f"{manifest.name}.json", dataclasses.asdict(findings))
    print(audit_text(findings))
