from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intona.audio.loading import AudioError
from intona.corpus import media
from intona.corpus.fields import Reading
from intona.corpus.folders import audio_files, read_folder
from intona.corpus.patterns import compile_pattern
from intona.runtime.errors import IntonaError


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("layout", "speakers", "emotions"),
    [
        ("{e}/{s}.wav", ["x", "y"], ["Anger", "khác"]),
        ("{s}/{e}/1.WAV", ["Lan", "Minh"], ["buồn", "vui"]),
        ("{e}/{s}/1.flac", ["Lan", "Minh"], ["angry", "sad"]),
        ("audio/{e}/{s}/wav/1.wav", ["01", "02"], ["weary", "keen"]),
    ],
)
def test_subfolders_give_the_labels(tmp_path, layout, speakers, emotions):
    wanted = {
        (layout.format(s=s, e=e), e.lower(), s if "{s}/" in layout else "")
        for s in speakers
        for e in emotions
    }
    touch(tmp_path, *(path for path, _, _ in wanted), "__MACOSX/a/b.wav", "._a.wav", "notes.txt")
    (tmp_path / "loop").symlink_to(tmp_path)
    listing = read_folder(tmp_path)
    assert [(u.path, u.emotion, u.speaker) for u in listing.utterances] == sorted(wanted)
    assert not listing.problems


@pytest.mark.parametrize(
    "names",
    [
        ["a_x.wav", "b_y.wav"],
        ["lan/weary/1.wav", "minh/keen/1.wav"],
        ["train/sad/1.wav", "test/happy/1.wav"],
        ["male/sad/1.wav", "female/happy/1.wav"],
    ],
)
def test_an_unclear_layout_asks_for_a_pattern(tmp_path, names):
    with pytest.raises(IntonaError, match=r"corpus\.mine\.pattern"):
        read_folder(touch(tmp_path, *names))


def test_a_file_outside_the_layout_is_listed(tmp_path):
    listing = read_folder(touch(tmp_path, "sad/1.wav", "happy/1.wav", "stray.wav"))
    assert len(listing.utterances) == 2
    assert [line.split()[0] for line in listing.problems] == ["stray.wav"]


def test_a_table_in_the_folder_wins_over_its_subfolders(tmp_path):
    touch(tmp_path, "lan/1.wav", "minh/1.wav")
    (tmp_path / "labels.csv").write_text("path,emotion\nlan/1.wav,sad\nminh/1.wav,calm\n")
    assert [u.emotion for u in read_folder(tmp_path).utterances] == ["sad", "calm"]


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("wav/03a01Fa.wav", ("emodb", "happiness", "03", "a01", "male")),
        ("Actor_12/03-01-06-01-02-01-12.wav", ("ravdess", "fear", "12", "02", "female")),
        ("AudioWAV/1001_DFA_ANG_XX.wav", ("cremad", "anger", "1001", "DFA", "")),
        ("AudioData/DC/sa01.wav", ("savee", "sadness", "DC", "", "male")),
        ("KL_su15.wav", ("savee", "surprise", "KL", "", "male")),
        ("OAF_Pleasant_surprise/OA_bite_ps.wav", ("tess", "surprise", "OAF", "bite", "female")),
    ],
)
def test_published_names(tmp_path, path, fields):
    listing = read_folder(touch(tmp_path, path))
    (u,) = listing.utterances
    assert (listing.recognised, u.emotion, u.speaker, u.text, u.gender) == fields


def test_a_users_table_beats_a_known_naming_and_what_it_omits_is_named(tmp_path):
    touch(tmp_path, "wav/03a01Fa.wav", "wav/08a01Wa.wav", "wav/09a01Na.wav")
    (tmp_path / "mine.csv").write_text("file,label\n08a01Wa,loud\n03a01Fa,soft\n")
    (tmp_path / "mine.jsonl").write_text('{"wav": "08a01Wa", "emo": "loud"}')
    listing = read_folder(tmp_path)
    assert [(u.emotion, u.speaker) for u in listing.utterances] == [("soft", "03"), ("loud", "08")]
    assert listing.left_out == ("wav/09a01Na.wav has no usable row in mine.csv.",)
    assert listing.recognised is None


@pytest.mark.parametrize("tables", [["db.emotion.csv"], ["train.csv", "test.csv"]])
def test_tables_that_only_repeat_a_known_naming_leave_the_corpus_whole(tmp_path, tables):
    touch(tmp_path, "03a01Fa.wav", "08a01Wa.wav")
    for name in tables:
        (tmp_path / name).write_text("file,emotion\n08a01Wa.wav,anger\n")
    listing = read_folder(tmp_path)
    assert (listing.recognised, len(listing.utterances)) == ("emodb", 2)


def test_an_unknown_speaker_is_missing_in_folders_and_patterns(tmp_path):
    touch(tmp_path, "01/keen/1.wav", "Unknown/weary/1.wav")
    for reading in (Reading(), Reading(pattern="{speaker}/{emotion}/")):
        assert [u.speaker for u in read_folder(tmp_path, reading).utterances] == ["01", ""]


def test_a_video_is_a_recording_unless_its_audio_lies_beside_it(tmp_path):
    listing = read_folder(touch(tmp_path, "sad/1.mov", "sad/1.wav", "sad/1.mp3", "joy/1.mov"))
    assert [u.path for u in listing.utterances] == ["joy/1.mov", "sad/1.mp3", "sad/1.wav"]
    assert [line.split(":")[0] for line in listing.left_out] == ["sad/1.mov"]


def test_where_the_suffix_does_not_tell_the_decoder_does(tmp_path, monkeypatch, caplog):
    def opened(path):
        if path.stem != "voice":
            raise AudioError(path, "is not audio.")

    monkeypatch.setattr(media, "first_moment", opened)
    touch(tmp_path, "voice", "voice.dat", "voice.TextGrid", "a.raw", "b.xyz", ".c.wav", "README")
    assert list(map(str, audio_files(tmp_path))) == ["a.raw", "voice", "voice.dat"]
    assert [line.split(": ")[-1] for line in caplog.messages] == [".c.wav.", "b.xyz."]


def test_published_files_sorted_by_emotion_take_their_folder_s_label(tmp_path):
    listing = read_folder(touch(tmp_path, "positive/03a01Fa.wav", "negative/08a01Wa.wav"))
    found = [(u.emotion, u.speaker) for u in listing.utterances]
    assert (found, listing.recognised) == ([("negative", "08"), ("positive", "03")], None)


@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        ("{speaker}_{emotion}_{text}", "x/03_sad_go_on.wav", ("03", "sad", "go_on")),
        ("{speaker}\\{label}-*.wav", "x/a-1/sad-7-b.FLAC", ("a-1", "sad")),
        ("{speaker:2}{text:3}{emotion:1}*", "03a01Fa.wav", ("03", "a01", "F")),
        ("{speaker}/{speaker}_{emotion}_{take}", "a_1/a_1_sad_2.wav", ("a_1", "sad")),
        ("*_{emotion}", "a_b_sad.wav", ("sad",)),
        ("{emotion} (v1.2)/", "sad (v1.2)/1.wav", ("sad",)),
        ("{speaker}/{speaker}_{emotion}", "a/b_sad.wav", None),
        ("{emotion}_{speaker}", "sad_s1_02.wav", None),
        ("{speaker}/{emotion}", "sad.wav", None),
        ("{split}/{emotion}", "dev/sad.wav", ("dev", "sad")),
        ("{set}/{fold}_{emotion}", "a/1_sad.wav", ("1", "sad")),
    ],
)
def test_patterns(pattern, path, fields):
    found = compile_pattern(pattern)(PurePosixPath(path))
    assert (found and tuple(found.values())) == fields


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{take}_*", "has no field"),
        ("{speakr}_{emotion}", "misspelt {speaker}"),
        ("{speaker}{emotion}", "where {emotion} begins"),
        ("{emotion}_{text", "unmatched brace"),
        ("{emotion:x}", "malformed"),
    ],
)
def test_a_mistaken_pattern_is_explained(pattern, message):
    with pytest.raises(IntonaError, match=message):
        compile_pattern(pattern)


@given(
    order=st.permutations(["speaker", "emotion", "text", "fold"]),
    values=st.lists(st.text("aB03ậ你ཀོ", min_size=1, max_size=5), min_size=4, max_size=4),
    separators=st.lists(st.sampled_from([*"_-/.+^][()$| ", " - "]), min_size=3, max_size=3),
    above=st.sampled_from(["", "x_y/", "a/b-c/"]),
)
def test_a_name_made_from_a_pattern_gives_its_fields_back(order, values, separators, above):
    pattern = "".join(f"{{{f}}}{s}" for f, s in zip(order, [*separators, ""], strict=True))
    fields = dict(zip(order, values, strict=True))
    assert (
        compile_pattern(pattern)(PurePosixPath(f"{above}{pattern.format(**fields)}.wav")) == fields
    )


@given(st.lists(st.sampled_from([*"{}*/\\_.[(:2", "{emotion}", "{text}", "{speaker:2}"])))
def test_any_pattern_compiles_or_is_explained(tokens):
    try:
        fields = compile_pattern("".join(tokens))(PurePosixPath("ab/cd_ef.wav"))
    except IntonaError as error:
        assert "Write it like" in str(error)
    else:
        assert fields is None or all(value in "ab/cd_ef" for value in fields.values())
