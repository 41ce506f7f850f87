from dataclasses import replace

import pytest

from intona.corpus.combine import combine
from intona.corpus.manifest import Manifest, Utterance
from intona.runtime.errors import IntonaError
from intona.settings import load_config


@pytest.fixture(autouse=True)
def no_audio(monkeypatch):
    monkeypatch.setattr("intona.corpus.combine.with_copies", lambda rows, *_: rows)


def corpus(name, emotions, folder, speakers=("",), genders="?"):
    rows = tuple(
        Utterance(
            name, f"{emotion}.wav", emotion, speaker, gender={"f": "female", "m": "male"}.get(g, "")
        )
        for emotion in emotions
        for speaker, g in zip(speakers, genders, strict=True)
    )
    return Manifest(name, rows, {name: folder / name}, synthetic=name == "made")


@pytest.mark.parametrize(("protocol", "kept"), [("speaker", "abcbc"), ("cross_corpus", "bcbc")])
def test_combining_keeps_the_emotions_in_common(tmp_path, protocol, kept):
    config = load_config([f"split.protocol={protocol}"])
    both = combine(corpus("main", "abc", tmp_path), [corpus("made", "bcd", tmp_path)], config)
    assert "".join(u.emotion for u in both.utterances) == kept
    assert (both.name, both.synthetic, len(both.skipped)) == ("main", True, 6 - len(kept))
    assert both.file(both.utterances[-1]) == tmp_path / "made/c.wav"


def test_combining_needs_other_corpora_with_two_shared_emotions(tmp_path):
    main = corpus("main", "ab", tmp_path)
    with pytest.raises(IntonaError, match=r"ingest\.label_map"):
        combine(main, [corpus("other", "bc", tmp_path)], load_config())
    with pytest.raises(IntonaError, match="used twice"):
        combine(main, [corpus("main", "abc", tmp_path)], load_config())
    assert combine(main, [main], load_config()) == main


@pytest.mark.parametrize(
    ("names", "speakers", "genders", "settings", "same"),
    [
        (("test", "train"), ("03", "08"), "??", [], True),
        (("test", "train"), ("3", "9"), "m?", [], True),
        (("emodb", "mine"), ("03", "08"), "mf", [], True),
        (("test", "train"), ("04", "09"), "??", [], False),
        (("test", "train"), ("03", "08"), "fm", [], False),
        (("emodb", "ravdess"), ("03", "08"), "mf", [], False),
        (("test", "train"), ("03", "08"), "mf", ["split.other_speakers=[train]"], False),
    ],
)
def test_equal_ids_are_the_same_people_unless_something_says_otherwise(
    tmp_path, names, speakers, genders, settings, same
):
    main = corpus(names[0], "ab", tmp_path / "here", ("03", "08"), "mf")
    other = corpus(names[1], "ab", tmp_path / "there", speakers, genders)
    both = combine(main, [other], load_config([f"split.train_on=[{names[1]}]", *settings]))
    assert both.pools_own_speakers == same == ("split.other_speakers" in both.notes[-1])


def test_other_speakers_must_name_a_corpus_in_use(tmp_path):
    main, config = corpus("main", "ab", tmp_path), load_config(["split.other_speakers=[othr]"])
    with pytest.raises(IntonaError, match="no effect"):
        combine(main, [], config)
    config = replace(config, split=replace(config.split, train_on=("other",)))
    with pytest.raises(IntonaError, match="Choose from: main, other"):
        combine(main, [corpus("other", "ab", tmp_path)], config)
