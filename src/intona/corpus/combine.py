"""Several corpora in one manifest, for pooled training and cross-corpus tests."""

from collections import Counter
from pathlib import Path

from intona.corpus.manifest import Manifest
from intona.errors import IntonaError, log


def _same_people(main: Manifest, other: Manifest) -> bool:
    """Whether a speaker id recurs in one place, as between train.csv and test.csv.

    Unrelated corpora reuse ids such as 03, so the id alone says nothing.
    """

    def places(corpus: Manifest) -> set[tuple[str, Path]]:
        named = [u for u in corpus.utterances if u.speaker]
        folders = {(u.speaker, corpus.file(u).parent) for u in named}
        folders |= {(u.speaker, corpus.roots[u.corpus]) for u in named}
        return {(speaker, folder.resolve()) for speaker, folder in folders}

    return bool(places(main) & places(other))


def combine(main: Manifest, others: list[Manifest], shared_only: bool) -> Manifest:
    """`main`'s rows, then the others' rows with an emotion that `main` has.

    With `shared_only`, emotions that none of the others has are left out of `main` too.
    """
    if not others:
        return main
    corpora = [main, *others]
    for name, count in Counter(name for corpus in corpora for name in corpus.roots).items():
        if count > 1:
            raise IntonaError(
                f"The corpus '{name}' is used twice. List in split.train_on only other corpora "
                "than the one under test, each once and with a name of its own."
            )
    for other in others:
        if len(set(main.labels) & set(other.labels)) < 2:
            raise IntonaError(
                f"{main.name} ({', '.join(main.labels)}) and {other.name} "
                f"({', '.join(other.labels)}) share fewer than two emotions. Give the same "
                "emotion one name with ingest.label_map, such as {joy: happiness}."
            )
    kept = set(main.labels)
    if shared_only:
        kept &= {label for other in others for label in other.labels}
    left_out = [
        f"{corpus.name}: left out '{emotion}' ({count} utterances), which the corpora do not share."
        for corpus in corpora
        for emotion, count in sorted(Counter(u.emotion for u in corpus.utterances).items())
        if emotion not in kept
    ]
    for line in left_out:
        log.warning(line)
    skipped = [f"{other.name}: {line}" for other in others for line in other.skipped]
    return Manifest(
        main.name,
        tuple(u for corpus in corpora for u in corpus.utterances if u.emotion in kept),
        {name: root for corpus in corpora for name, root in corpus.roots.items()},
        any(corpus.synthetic for corpus in corpora),
        (*main.skipped, *skipped, *left_out),
        (
            *(note for corpus in corpora for note in corpus.notes),
            f"Combined with {', '.join(o.name for o in others)} on: {', '.join(sorted(kept))}.",
        ),
        any(_same_people(main, other) for other in others),
    )
