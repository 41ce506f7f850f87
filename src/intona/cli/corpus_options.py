"""The options that say how the given corpus is read."""

import argparse
from typing import TYPE_CHECKING

from intona.runtime.errors import IntonaError

if TYPE_CHECKING:
    from intona.config.schema import Config


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the corpus")
    group.add_argument(
        "--column", dest="columns", action="append", default=[], metavar="FIELD=HEADER",
        help="a field's column, such as emotion=EmoClass or 'speaker={session}_{actor}'; "
        "start= switches a column off; repeat for more",
    )  # fmt: skip
    group.add_argument(
        "--audio", metavar="DIR", help="the folder of the recordings; subfolders are searched"
    )
    group.add_argument(
        "--pattern", help="fields in the files' names, such as '{speaker}_{emotion}'"
    )
    group.add_argument(
        "--tier", dest="tiers", action="append", default=[], metavar="NAME=ROLE",
        help="what a tier of a TextGrid or ELAN file holds: emotion, arousal, valence, dominance, "
        "rater, speaker, text or ignore; * in NAME is any text; repeat for more",
    )  # fmt: skip


def _tiers(texts: list[str]) -> dict[str, str]:
    tiers: dict[str, str] = {}
    for text in texts:
        name, _, role = (part.strip() for part in text.rpartition("="))
        if not (name and role):
            raise IntonaError(f"--tier {text}: write it as NAME=ROLE, such as words=ignore.")
        if tiers.setdefault(name, role) != role:
            raise IntonaError(f"--tier gives '{name}' two roles. Keep one.")
    return tiers


def _columns(texts: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for text in texts:
        field, equals, header = text.partition("=")
        if not equals:
            raise IntonaError(f"--column {text}: write it as FIELD=HEADER, such as emotion=Mood.")
        if columns.setdefault(field.strip().lower(), header) != header:
            raise IntonaError(f"--column gives the {field} twice. Keep one.")
    return columns


def applied(args: argparse.Namespace, config: Config) -> Config:
    """The settings with these options. Refuses a `-S corpus...` for a corpus that is not read."""
    from intona.corpus.locate import entry_of, with_reading
    from intona.settings import entries_set

    options = _columns(args.columns), args.audio, args.pattern, _tiers(args.tiers)
    if "" in options:
        raise IntonaError("--audio and --pattern cannot be empty. Give a value, or leave them out.")
    if args.command == "init":  # Its settings are for later runs, and its corpus becomes `mine`.
        if any(options) and not args.corpus:
            raise IntonaError("--tier, --column, --audio and --pattern need --corpus PATH.")
        return with_reading("mine", config, *options)
    corpora = (args.corpus, *getattr(args, "more", ()), *config.split.train_on)
    read = {entry_of(corpus, config) for corpus in corpora}
    if stray := sorted(entries_set(args.overrides) - read):
        raise IntonaError(
            f"-S corpus.{stray[0]} has no effect on {args.corpus}. Give '{stray[0]}' as the "
            "corpus, or use --column, --audio and --pattern, which apply to the given one."
        )
    return with_reading(args.corpus, config, *options) if any(options) else config
