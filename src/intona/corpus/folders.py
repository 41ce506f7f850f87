"""A folder of recordings, labelled by a pattern, a published naming or its subfolders."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from intona.audio import SUFFIXES
from intona.corpus.fields import GENDERS, MAX_UTTERANCES, Fields, Listing, label, utterance
from intona.corpus.known import KNOWN, Naming
from intona.corpus.patterns import compile_pattern
from intona.corpus.sheets import TABLE_SUFFIXES, read_rows
from intona.corpus.table import read_table
from intona.errors import IntonaError, log

# Audio that Intona cannot decode is reported, not passed over like a side file.
_AUDIO = SUFFIXES | {".3gp", ".amr", ".ape", ".caf", ".sph", ".w64", ".wma", ".wv"}
# These only tell a level of emotions from a level of speakers. Labels can be any text.
_EMOTION_WORDS = frozenset(
    re.split(
        r",\s*",
        """anger, angry, ang, anxiety, anxious, boredom, bored, calm, contempt, disgust, disgusted,
        dis, excited, fear, fearful, fea, frustrated, happiness, happy, hap, joy, neutral, neu,
        sadness, sad, surprise, surprised, positive, negative,
        wut, ärger, angst, ekel, freude, langeweile, trauer,
        vui, vui vẻ, hạnh phúc, buồn, buồn bã, giận, giận dữ, tức giận, sợ, sợ hãi, bình thường,
        trung tính, ngạc nhiên,
        生气, 愤怒, 高兴, 开心, 快乐, 悲伤, 伤心, 害怕, 恐惧, 中性, 平静, 惊讶, 厌恶,
        ཁོང་ཁྲོ, དགའ་པོ, དགའ་བ, སྐྱོ་པོ, སྐྱོ་བ, འཇིགས་སྣང""",
    )
)
_NOT_SPEAKERS = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}
_NOT_SPEAKERS |= {word for word in GENDERS if len(word) > 1}


def _is_side_file(name: str) -> bool:
    """What macOS, editors and version control leave beside a user's files."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _walk(folder: Path, inside: PurePosixPath, above: frozenset[Path]) -> Iterator[PurePosixPath]:
    if (real := folder.resolve()) in above:  # A link back to a parent.
        return
    with os.scandir(folder) as entries:
        names = sorted((e.name, e.is_dir()) for e in entries if not _is_side_file(e.name))
    for name, is_folder in names:
        if is_folder:
            yield from _walk(folder / name, inside / name, above | {real})
        elif (path := inside / name).suffix.lower() in _AUDIO:
            yield path


def audio_files(root: Path) -> list[PurePosixPath]:
    files = []
    for path in _walk(root, PurePosixPath(), frozenset()):
        files.append(path)
        if len(files) > MAX_UTTERANCES:
            raise IntonaError(f"{root} is over the limit of {MAX_UTTERANCES} files. Use a subset.")
    return files


def _tables_in(root: Path) -> list[Path]:
    tables = []
    for path in sorted(root.iterdir()):
        if path.suffix.lower() in TABLE_SUFFIXES and not _is_side_file(path.name):
            try:
                next(read_rows(path))
                tables.append(path)
            except IntonaError as error:
                if path.suffix.lower() != ".txt":  # Those are mostly read-me files and transcripts.
                    log.warning(f"Not used as the corpus's table: {error}")
    return tables


def _recognised(files: Sequence[PurePosixPath]) -> str | None:
    sample = files[:: max(1, len(files) // 200)]
    for name, known in KNOWN.items():
        if known.naming and 2 * sum(bool(known.naming(path)) for path in sample) > len(sample):
            return name
    return None


class _Layout:
    """The levels of subfolders that tell the files apart."""

    def __init__(self, files: Sequence[PurePosixPath], emotion_words: Collection[str]) -> None:
        self._depth = Counter(len(path.parts) for path in files).most_common(1)[0][0]
        folders = {path.parts[:-1] for path in files if len(path.parts) == self._depth}
        levels = [{label(parts[i]) for parts in folders} for i in range(self._depth - 1)]
        self.names = {i: names for i, names in enumerate(levels) if len(names) > 1}
        # Levels at which at least half of the names are emotions.
        self.worded = [
            i
            for i, names in self.names.items()
            if 2 * sum(n.replace("_", " ").rstrip("་།") in emotion_words for n in names)
            >= len(names)
        ]

    def naming(self) -> Naming | None:
        """None unless it is clear which level holds the emotions, and which the speakers."""
        emotions = self.worded or list(self.names)
        if len(emotions) > 1:  # Speakers are numbered, and emotions are not.
            emotions = [i for i in emotions if not all(re.search(r"\d", n) for n in self.names[i])]
        if len(emotions) != 1 or len(self.names) > 2:
            return None
        levels = {"emotion" if i in emotions else "speaker": i for i in self.names}
        if any(names <= _NOT_SPEAKERS for names in self.names.values()):
            return None
        return lambda path: (
            {field: path.parts[i] for field, i in levels.items()}
            if len(path.parts) == self._depth and label(path.parts[emotions[0]])
            else None
        )


def _listing(
    files: Sequence[PurePosixPath], naming: Naming, rule: str, recognised: str | None = None
) -> Listing:
    utterances, problems = [], []
    for path in files:
        if (shown := str(path).encode(errors="replace").decode()) != str(path):
            problems.append(f"{shown} has a name that is not UTF-8. Rename it.")
        elif fields := naming(path):
            utterances.append(utterance(str(path), fields))
        else:
            problems.append(f"{path} does not fit {rule}. Rename or move it.")
    return Listing(tuple(utterances), tuple(problems), recognised)


def _completed(by_folder: Naming, by_name: Naming) -> Naming:
    def read(path: PurePosixPath) -> Fields | None:
        fields = by_folder(path)
        return fields and (by_name(path) or {}) | fields

    return read


def read_folder(
    root: Path, pattern: str | None = None, entry: str = "mine", labels: Collection[str] = ()
) -> Listing:
    """The recordings below `root`, sorted by path.

    `entry` is the name under `corpus` that messages suggest, and `labels` are further words
    that are known to be emotions.
    """
    by_pattern = compile_pattern(pattern) if pattern else None
    if not (files := audio_files(root)):
        raise IntonaError(
            f"{root} holds no audio files ({', '.join(sorted(SUFFIXES))}). Give the folder of the "
            "recordings, or a table that lists them. Unpack an archive first."
        )
    if by_pattern:
        if not any(map(by_pattern, files)):
            raise IntonaError(
                f"No file in {root} fits corpus.{entry}.pattern, '{pattern}'. The first is "
                f"{files[0]}. The pattern must cover the whole name; * stands for any text."
            )
        return _listing(files, by_pattern, f"the pattern '{pattern}'")

    layout = _Layout(files, _EMOTION_WORDS | set(labels))
    by_folder = layout.naming()
    if (known := _recognised(files)) and (by_name := KNOWN[known].naming):
        if by_folder and layout.worded:  # Someone sorted the files, and may have relabelled them.
            return _listing(files, _completed(by_folder, by_name), "the other files' folders")
        return _listing(files, by_name, f"the naming of {known}", known)
    if len(tables := _tables_in(root)) > 1:
        names = ", ".join(table.name for table in tables)
        raise IntonaError(f"{root} holds several tables ({names}). Give the path of one.")
    if tables:
        log.info(f"Reading the table {tables[0]}.")
        return read_table(tables[0])
    if by_folder is None:
        raise IntonaError(
            f"Cannot tell the emotions and speakers in {root} from names such as {files[0]}. "
            f"Give a table, or use the corpus name '{entry}' with -S corpus.{entry}.path={root} "
            f"and a pattern, such as -S 'corpus.{entry}.pattern={{speaker}}/{{emotion}}/*' or "
            "{speaker}_{emotion}_{text}."
        )
    listing = _listing(files, by_folder, "the other files' folders")
    if not layout.worded:
        found = sorted({u.emotion for u in listing.utterances})
        log.warning(
            f"Taking these folder names for emotions: {', '.join(found[:12])}. "
            f"If they are not, set corpus.{entry}.path and corpus.{entry}.pattern."
        )
    return listing
