"""Check the params, and link to the corpus's files so that DVC sees them change."""

import dataclasses

from intona.api import check_names
from intona.config.schema import Config
from intona.corpus.locate import DEMO
from intona.runtime.errors import IntonaError, log, unknown
from intona.project.sources import watch
from intona.project.stage import SOURCES, run, stage_item
from intona.runtime.storage import write_json


def main(config: Config) -> None:
    corpus = stage_item()
    check_names(config)
    if corpus != DEMO and corpus not in config.corpus:
        raise unknown("name in corpora", corpus, [DEMO, *config.corpus])
    if "/" in corpus or corpus.startswith("."):
        raise IntonaError(f"corpora: '{corpus}' names files, so leave out '/' and a leading '.'.")
    mine = config.corpus.get("mine")
    if mine and "mine" not in config.corpora and (mine.says_how or mine.path != "data/raw/mine"):
        log.warning("corpus.mine is not read, since `corpora` does not list mine.")
    watch(corpus, config)
    # Only this corpus's own settings, so that another's do not rerun its ingest.
    settings = config.demo if corpus == DEMO else config.corpus[corpus]
    write_json(SOURCES / corpus / "settings.json", dataclasses.asdict(settings))


if __name__ == "__main__":
    run(main)
