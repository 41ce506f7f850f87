"""One study on several corpora, or on their saved results, with the evidence pooled."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from intona.api import read_corpus
from intona.config.schema import Config
from intona.corpus.locate import path_given
from intona.corpus.manifest import Manifest
from intona.evaluation.result_files import RESULT_FILES, file_stem
from intona.report.page import PAGE, REPORT_FILES, TABLES
from intona.report.tabular import markdown_text
from intona.runtime.errors import IntonaError, log
from intona.runtime.outputs import require_free, whole_run
from intona.studies.claims import RULE, claims_table
from intona.studies.evidence import EVIDENCE, Evidence, load_evidence, sample_of, sounds_of
from intona.studies.pooled_report import Pool, write_pooled
from intona.studies.run import STUDY_FILES, notes_of, run_study, study_config

_STRAY_CLIPS = 2  # Such as a silent file, which two corpora may both have.


@dataclass(frozen=True)
class _Source:
    given: str | Path
    content: Evidence | Manifest  # Saved results, or a corpus that is still to be studied.

    @property
    def name(self) -> str:
        return self.content.corpus if isinstance(self.content, Evidence) else self.content.name

    @property
    def parts(self) -> tuple[str, ...]:
        return Path(self.given).resolve().parts

    @property
    def sounds(self) -> str:
        own = self.content
        return own.sounds if isinstance(own, Evidence) else sounds_of(own)

    @property
    def sample(self) -> set[str]:
        own = self.content
        return set(own.sample if isinstance(own, Evidence) else sample_of(own))


def _saved(corpus: str | Path, name: str, config: Config) -> Evidence | None:
    """The results of this study, if `corpus` is a study's output folder."""
    folder = path_given(corpus, config)
    if not (folder and any((folder / f).is_file() for f in (EVIDENCE, f"{TABLES}/claims.csv"))):
        return None
    if not (folder / EVIDENCE).is_file():
        raise IntonaError(
            f"{corpus} has no {EVIDENCE}, so it is a pooled report or an older study. Give each "
            "corpus's own folder, or run the study on that corpus again."
        )
    if (saved := load_evidence(folder)).study != name:
        raise IntonaError(f"{corpus} holds the {saved.study} study, not {name}. Leave it out.")
    return saved


def _require_alike(sources: Sequence[_Source], full: bool) -> None:
    for a, b in itertools.combinations(sources, 2):
        if a.sounds == b.sounds:
            raise IntonaError(f"{a.given} and {b.given} are the same recordings. Give one of them.")
        if len(a.sample & b.sample) > _STRAY_CLIPS:
            raise IntonaError(
                f"{a.given} and {b.given} share recordings, whose evidence would count twice. "
                "Give one of them."
            )
    kinds = [
        (s.given, s.content.full if isinstance(s.content, Evidence) else full) for s in sources
    ]
    quick, whole = ([given for given, kind in kinds if kind == k] for k in (False, True))
    if quick and (whole or full):
        raise IntonaError(
            f"{quick[0]} is studied in the quick setting, and cannot be pooled with --full "
            "studies. Run all of them with --full, or none."
        )


def _names(sources: Sequence[_Source]) -> list[str]:
    """Namesakes, such as two files called table.csv, go by the parts of their paths that differ."""
    names = []
    for source in sources:
        folder = _folder_name(source.name).casefold()
        paths = [s.parts for s in sources if _folder_name(s.name).casefold() == folder]
        own = [part for part in source.parts if not all(part in path for path in paths)]
        names.append("-".join(own) or source.name)
    if len({_folder_name(name).casefold() for name in names}) < len(names):
        raise IntonaError(f"The corpora's names are too alike: {', '.join(names)}. Rename one.")
    return names


def _markdown(tables: Sequence[str], paragraphs: Sequence[str]) -> str:
    return "\n".join([*tables, "\n\n".join(map(markdown_text, paragraphs))])


def run_studies(
    name: str,
    corpora: Sequence[str | Path],
    out: Path,
    config: Config,
    full: bool = False,
    protocol: str | None = None,
) -> str:
    """Run a study on each corpus, and return the verdicts as Markdown.

    One corpus's study goes into `out`. With several, each has a subfolder, and `out` has the
    pooled report. A study's output folder may stand for its corpus, and is not run again.
    """
    config = study_config(name, config, protocol)
    saved = [_saved(corpus, name, config) for corpus in corpora]
    if saved == [None]:
        run_study(name, corpora[0], out, config, full, protocol)
        one = load_evidence(out)
        table = claims_table(one.findings, one.title).markdown()
        return _markdown([table], [*one.caveats, *notes_of(one.findings), RULE])
    if (out / EVIDENCE).exists():
        raise IntonaError(f"{out} holds one corpus's study. Pool into another folder.")
    with whole_run(out, REPORT_FILES) as results:
        sources = [
            _Source(corpus, found or read_corpus(corpus, config))
            for corpus, found in zip(corpora, saved, strict=True)
        ]
        _require_alike(sources, full)
        names = _names(sources)
        folders = [out / _folder_name(corpus) for corpus in names]
        for folder in itertools.compress(folders, [not found for found in saved]):
            require_free(folder, STUDY_FILES)
        evidence = []
        for source, corpus, folder in zip(sources, names, folders, strict=True):
            if isinstance(content := source.content, Manifest):
                run_study(name, content, folder, config, full, protocol)
                content = load_evidence(folder)
            evidence.append(replace(content, corpus=corpus))
        pool = Pool(evidence, protocol)
        write_pooled(pool, results.folder)
        results.outdated += RESULT_FILES
    log.info(f"Report: {out / PAGE}")
    return _markdown([table.markdown() for table in pool.tables], [*pool.warnings, *pool.rules])


def _folder_name(corpus: str) -> str:
    """A corpus may be called `tables`, like a folder of the pooled report."""
    stem = file_stem(corpus)
    return stem + "_" * (stem.casefold() in REPORT_FILES)
