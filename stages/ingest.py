"""Read and check every recording of a corpus, and audit it."""

import dataclasses

from intona.config.schema import Config
from intona.corpus.audit import audit, audit_text
from intona.corpus.ingest import ingest
from intona.project.sources import watch
from intona.project.stage import MANIFESTS, RESULTS, run, stage_item
from intona.runtime.storage import write_json


def main(config: Config) -> None:
    corpus = stage_item()
    manifest = ingest(corpus, config)
    watch(corpus, config, map(manifest.file, manifest.utterances))
    manifest.save(MANIFESTS / f"{corpus}.json")
    findings = audit(manifest)
    write_json(RESULTS / "audits" / f"{corpus}.json", dataclasses.asdict(findings))
    print(audit_text(findings))


if __name__ == "__main__":
    run(main)
