import re
import shlex
import shutil

import pytest
from annotated import audacity, elan, textgrid

from intona.cli import main
from intona.corpus.fields import NoLabels
from intona.corpus.ingest import ingest
from intona.corpus.locate import with_reading
from intona.runtime.errors import IntonaError
from intona.settings import load_config

ONE = [(1, 2, "anger"), (3, 4, "Joy")]
TWO = [(5, 6, "sadness"), (7, 8, "anger")]
SAID = [(1, 2, "I told you so"), (3, 4, "That is good news"), (9, 10, "Well then")]


def relabel(intervals, *texts):
    return [(a, b, text) for (a, b, _), text in zip(intervals, texts, strict=True)]


@pytest.fixture
def grids(tmp_path, touch):
    """grids(a={...}, b={...}) makes a.wav and a.TextGrid, and so on."""

    def write(**recordings):
        for name, tiers in recordings.items():
            touch(f"{name}.wav")
            textgrid(tmp_path / f"{name}.TextGrid", tiers)

    return write


def test_a_tier_is_a_speaker_in_each_format_and_other_recordings_are_unlabelled(
    tmp_path, touch, rows
):
    touch("a.wav", "b.flac", "c.mp3", "d.wav")
    textgrid(tmp_path / "a.TextGrid", {"Anna": ONE[:1], "Ben": TWO[:1], "spare": []})
    elan(tmp_path / "b.eaf", {"emotion@anna": ONE[1:], "t2": [(5, 6, "")]}, {"t2": "Chen"})
    audacity(tmp_path / "c.Ben.txt", TWO[1:])
    assert rows("path start_s end_s emotion speaker") == [
        ("a.wav", 1, 2, "anger", "anna"),
        ("a.wav", 5, 6, "sadness", "Ben"),
        ("b.flac", 3, 4, "joy", "anna"),
        ("b.flac", 5, 6, "", "Chen"),
        ("c.mp3", 7, 8, "anger", "Ben"),
        ("d.wav", None, None, "", ""),
    ]
    assert rows("path", "b.eaf") == ["b.flac"] * 2


def test_praat_s_silences_are_gaps_and_its_sounding_is_unlabelled(grids, rows):
    grids(a={"silences": [(0, 1, "silent"), (1, 2, "joy"), (2, 3, "silent"), (3, 4, "sounding")]})
    assert rows("start_s emotion") == [(1, "joy"), (3, "")]


@pytest.mark.parametrize(
    ("name", "intervals", "role"),
    [
        ("words", relabel(TWO, "mary", "rolled"), "ignore"),
        ("Ben", [(i / 10, i / 10 + 0.08, "aeiou"[i % 2]) for i in range(9)], "ignore"),
        ("Ben", SAID, "text"),
        ("Ben", relabel(TWO, "2,5", "4"), "ignore"),
        ("Ben's valence", relabel(TWO, "-1", "0.5"), "valence"),
        ("speaker", relabel(ONE, "Anna", "Ben"), "speaker"),
        ("coder 2", TWO, "rater"),
        ("Ben", relabel(TWO, "nod", "nod"), "ignore"),
    ],
)
def test_a_doubtful_tier_is_listed_with_an_option_that_settles_it(
    grids, read, name, intervals, role
):
    grids(a={"Anna": ONE, name: intervals})
    with pytest.raises(IntonaError, match=r"(?s)'Anna': 2 labels.*corpus\.mine\.tiers") as error:
        read()
    assert shlex.split(re.search("such as: (.*)", str(error.value))[1])[1:] == [f"{name}={role}"]
    assert {"anger", "joy"} <= {u.emotion for u in read(tiers={name: role}).utterances}


def test_emotions_in_a_language_of_their_own_are_read_with_a_warning(grids, rows, caplog):
    grids(a={"Aino": [(i, i + 1, ["ilo", "viha"][i % 2]) for i in range(6)]})
    assert rows("emotion") == ["ilo", "viha"] * 3
    assert "Taking these labels for emotions: ilo, viha." in caplog.text


@pytest.mark.parametrize(
    ("tiers", "cause"),
    [({"Ana": "emotion"}, "no tier is called 'Ana'.*'Anna'"), ({"Anna": "ignor"}, "not a role")],
)
def test_a_wrong_assignment_is_refused(grids, read, tiers, cause):
    grids(a={"Anna": ONE})
    with pytest.raises(IntonaError, match=cause):
        read(tiers=tiers)


def test_speakers_and_sentences_come_from_tiers_of_their_own(grids, rows):
    turns = [(0, 2.2, "Anna"), (2.2, 5.3, "Ben"), (11, 12, "Anna")]
    grids(a={"mood": [*ONE, TWO[0]], "who": turns, "said": SAID, "notes": SAID})
    tiers = {"*": "ignore", "m*": "emotion", "WHO": "speaker", "said": "text"}
    assert rows("start_s emotion speaker text", tiers=tiers) == [
        (1, "anger", "Anna", "I told you so"),
        (3, "joy", "Ben", "That is good news"),
        (5, "sadness", "", ""),
        (9, "", "", "Well then"),
        (11, "", "Anna", ""),
    ]


def test_raters_set_their_own_boundaries_and_vote_on_one_utterance(record, read):
    root = record("a.wav", seconds=5)
    other = [(1.1, 2.2, "anger"), (3, 4, "fear")]
    textgrid(root / "a.TextGrid", {"Kim": ONE, "Lee": other, "Max": [(0.8, 2.1, "joy")]})
    with pytest.raises(IntonaError, match="--tier Kim=rater --tier Lee=rater --tier Max=rater"):
        read("voices")
    config = with_reading(str(root), load_config(["run.workers=1"]), {}, None, None, {"*": "rater"})
    manifest = ingest(root, config)
    (u,), (tie,) = manifest.utterances, manifest.unlabelled
    assert (u.start_s, u.end_s, u.emotion, u.speaker) == (1, 2.1, "anger", "")
    assert u.votes == (("Kim", "anger"), ("Lee", "anger"), ("Max", "joy"))
    assert tie.votes == (("Kim", "joy"), ("Lee", "fear"))


def test_a_file_for_each_rater(tmp_path, touch, rows):
    touch("a.wav")
    for rater in ("kim", "lee"):
        textgrid(tmp_path / f"a.{rater}.TextGrid", {"emotion": ONE[:1]})
    votes = [(("kim emotion", "anger"),), (("lee emotion", "anger"),)]
    assert rows("votes", tiers={"emotion": "rater"}) == votes


def test_a_rater_s_tiers_for_other_questions_are_not_mixed_in(grids, rows):
    answers = {"arousal": ("4", "5"), "valence": ("1", "2"), "mood": ("joy", "joy")}
    grids(a={f"rater{i} {what}": [(1, 2, own[i])] for what, own in answers.items() for i in (0, 1)})
    for target, expected in {"arousal": [4, 5], "valence": [1, 2], "emotion": ["joy"] * 2}.items():
        votes = rows("votes", target=target, tiers={"rater*": "rater"})
        assert [answer for ((_, answer),) in votes] == expected


@pytest.mark.parametrize(
    ("texts", "how"),
    [
        (("4", "2"), {}),
        (("4", "2"), {"target": "arousal"}),
        (("4", "2"), {"target": "arousal", "tiers": {"arousal*": "arousal"}}),
        (("joy", "fear"), {"tiers": {"*": "emotion"}}),
    ],
)
def test_raters_pass_for_speakers_only_if_each_tier_is_assigned(grids, read, rows, texts, how):
    grids(a={name: relabel(ONE, *texts) for name in ("arousal_kim", "arousal_lee")})
    with pytest.raises(IntonaError, match="--tier arousal_kim=rater --tier arousal_lee=rater"):
        read(**how)
    each = dict.fromkeys(["arousal_kim", "arousal_lee"], how.get("target", "emotion"))
    assert rows("speaker", **how | {"tiers": each}) == ["kim", "lee"] * 2


def test_ratings_come_from_the_tier_of_the_target(grids, read, rows):
    grids(a={"Anna": [*ONE, TWO[0]], "Arousal": relabel(ONE, "4,5", "2"), "v": [(1, 2, "high")]})
    tiers = {"v": "valence"}
    assert rows("rating", target="arousal", tiers=tiers) == [4.5, 2, None]
    assert rows("emotion", tiers=tiers) == ["anger", "joy", "sadness"]
    assert "tier 'v' at 1 s: 'high' is not a n" in read(target="valence", tiers=tiers).problems[0]
    with pytest.raises(NoLabels, match=r"(?s)gives the dominance.*'Anna'.*--tier"):
        read(target="dominance", tiers=tiers)


@pytest.mark.parametrize(
    "names",
    [
        ("A", "B"),
        ("speaker1", "Speaker 2"),
        ("SPEAKER_00", "SPEAKER_01"),
        ("interviewer", "interviewee"),
        ("emotion-1", "emotion-2"),
        ("Mary", "John"),
        ("default", "corrected"),
    ],
)
def test_a_name_that_any_file_may_have_is_no_speaker(grids, read, rows, names):
    tiers = dict(zip(names, (ONE[:1], TWO[:1]), strict=True))
    grids(anna_1=tiers, ben_1=tiers)
    assert "speakers are unknown" in read().notes[0]
    assert rows("speaker") == rows("speaker", pattern="{speaker}_*") == [""] * 4
    one_voice = {"pattern": "{speaker}_*", "tiers": {names[0]: "ignore"}}
    assert rows("speaker", **one_voice) == ["anna", "ben"]


def test_the_user_can_say_who_such_names_are(grids, read, rows):
    grids(x={"A": ONE[:1], "B": TWO[:1]})
    assert rows("speaker") == ["A", "B"]  # Within one recording they are two people.
    grids(y={"A": ONE[:1]})
    assert rows("speaker", columns={"speaker": "tier"}) == ["A", "B", "A"]
    assert rows("speaker", columns={"speaker": "{file}_{tier}"}) == ["x_A", "x_B", "y_A"]
    with pytest.raises(IntonaError, match="has tiers, not columns"):
        read(columns={"emotion": "A"})


def test_numbers_that_do_not_start_again_are_ids(grids, rows):
    grids(a={"S01": ONE[:1]}, b={"S02": ONE[:1]}, c={"S03": ONE[:1]}, d={"S01": ONE[:1]})
    assert rows("speaker") == ["S01", "S02", "S03", "S01"]
    grids(**{name: {"S00": TWO[:1], f"S0{i}": ONE[:1]} for i, name in enumerate("abcd", 1)})
    assert rows("speaker")[:4] == ["S01", "S00", "S02", "S00"]


def test_a_name_that_is_numbered_by_session_is_no_speaker(grids, rows):
    grids(**{name: {name: ONE[:1]} for name in ("anna_1", "anna_2", "ben", "ben2", "chen_1")})
    assert rows("speaker") == ["", "", "", "", "chen_1"]
    assert rows("speaker", columns={"speaker": "tier"})[:2] == ["anna_1", "anna_2"]
    grids(anna_1={"EST01": ONE[:1]}, anna_2={"EST02": ONE[:1]})
    assert rows("speaker")[:2] == ["EST01", "EST02"]


def test_a_named_interviewer_does_not_take_the_file_s_speaker(grids, rows):
    tiers = {"Chen": ONE[:1], "informant": TWO[:1]}
    grids(anna_f=tiers, ben_m=tiers, dora_f={"Chen": ONE[:1]})
    assert rows("speaker gender", pattern="{speaker}_{gender}") == [
        *[("Chen", ""), ("anna", "female")],
        *[("Chen", ""), ("ben", "male")],
        ("Chen", ""),
    ]


def test_the_same_names_in_every_recording_are_reported(grids, read):
    grids(**{name: {"Mutter": ONE, "Kind": TWO} for name in "abc"})
    assert "Most recordings have the speakers Kind, Mutter" in read().notes[0]


def test_overlapping_speech_is_reported_and_kept(grids, read):
    grids(a={"Anna": [*ONE, *TWO], "Ben": [(1.7, 3.05, "fear"), (9, 10, "joy"), (11, 12, "joy")]})
    (note,) = (listing := read()).notes
    assert "2 of 7 segments overlap" in note and "a.wav [1 s to 2 s]" in note
    assert len(listing.utterances) == 7


def test_a_model_s_tier_counts_once_it_is_renamed_or_assigned(tmp_path, touch, read, rows):
    touch("a.wav")
    textgrid(path := tmp_path / "a.model-labelled.TextGrid", {"Anna (model-labelled)": ONE})
    for tiers in ({}, {"Anna (model-labelled)": "ignore"}):
        with pytest.raises(NoLabels, match="A model's tiers are not read"):
            read(tiers=tiers)
    assert rows("emotion", labelled=False) == [""]
    expected = [("anger", "Anna"), ("joy", "Anna")]
    assert rows("emotion speaker", tiers={"*model-labelled*": "emotion"}) == expected
    assert "a model labelled are read" in read(tiers={"*model-labelled*": "emotion"}).notes[0]
    textgrid(path, {"Anna": ONE, "model-labelled": TWO})
    assert rows("emotion speaker") == rows("emotion speaker", tiers={"*": "emotion"}) == expected


def test_renaming_is_advised_until_every_draft_has_labels_beside_it(tmp_path, touch, grids, read):
    grids(a={"Anna": ONE})
    touch("b.wav")
    for name in "ab":
        textgrid(tmp_path / f"{name}.model-labelled.TextGrid", {"model-labelled": ONE})
    assert "Once you have corrected one, rename it" in read().notes[0]
    textgrid(tmp_path / "b.TextGrid", {"Ben": ONE})
    assert read().notes[0].endswith("Their recordings have the labels of your own tiers.")


def test_a_model_s_copy_of_the_user_s_tiers_is_never_read(tmp_path, grids, read, rows):
    grids(a={"Anna": ONE[:1]})
    stale = {"Anna": relabel(ONE, "fear", "fear"), "deleted": TWO, "model-labelled": TWO}
    textgrid(tmp_path / "a.model-labelled.TextGrid", stale)
    audacity(tmp_path / "a.model-labelled-2.txt", TWO)
    audacity(tmp_path / "gone.model-labelled.txt", TWO)
    assert rows("emotion") == ["anger"]
    assert "'deleted' may be an old copy" in read().left_out[-1]


def test_labels_added_to_the_copy_in_a_model_s_file_are_reported(tmp_path, grids, read):
    grids(a={"Anna": ONE})
    textgrid(path := tmp_path / "a.model-labelled.TextGrid", {"Anna": ONE, "model-labelled": TWO})
    assert read().left_out == ()
    textgrid(path, {"Anna": [*ONE, TWO[0]], "model-labelled": TWO})
    assert "'Anna' has labels that your own file lacks" in read().left_out[0]


def test_a_model_s_ranks_are_never_labels(tmp_path, touch, rows):
    touch("a.wav")
    ranks = relabel(ONE, "2", "1")
    tiers = {"model-labelled": ONE, "rank (model-labelled)": ranks}
    textgrid(tmp_path / "a.model-labelled.TextGrid", tiers)
    audacity(tmp_path / "a.rank.model-labelled.txt", ranks)
    assert rows("emotion", tiers={"*model-labelled*": "emotion"}) == ["anger", "joy"]


def test_an_export_to_another_format_counts_once_until_they_differ(tmp_path, grids, read, rows):
    grids(a={"Anna": [(1.0004, 2, "anger"), *TWO]})
    elan(tmp_path / "a.eaf", {"Anna": [(1, 2, "anger"), *TWO]})
    assert rows("emotion") == ["anger", "sadness", "anger"]
    (tmp_path / "a.eaf").unlink()
    elan(tmp_path / "a.eaf", {"Anna": [(1, 2, "fear"), *TWO]})
    assert "both label the tier 'Anna' at 1" in read().problems[0]


def test_tiers_of_one_name_can_be_assigned_apart(tmp_path, grids, rows):
    grids(a=[("Anna", SAID), ("Anna", ONE)])
    assert rows("emotion speaker", tiers={"Anna": "ignore"}) == [("anger", "Anna"), ("joy", "Anna")]


def test_elan_s_linked_audio_and_its_offset_are_followed(tmp_path, touch, read, rows):
    def link(eaf):
        eaf.add_linked_file("file:///C:/old/camera.mp4", "./camera.mp4")
        eaf.add_linked_file("file:///C:/old/take%201.wav", time_origin="2500")

    touch("camera.mp4", "sound/take 1.wav")
    elan(tmp_path / "camera.eaf", {"Anna": ONE[:1]}, change=link)
    assert rows("path start_s end_s") == [("sound/take 1.wav", 3.5, 4.5)]
    assert read().left_out == ("camera.mp4: its annotations are read with sound/take 1.wav.",)


def test_recordings_are_found_in_other_folders(tmp_path, touch, read, rows):
    touch("wav/x/1.wav", "wav/y/1.wav")
    textgrid(tmp_path / "grids/y/1.TextGrid", {"Anna": ONE[:1]})
    assert rows("path emotion") == [("wav/x/1.wav", ""), ("wav/y/1.wav", "anger")]
    assert rows("path", "grids", audio=tmp_path / "wav") == ["x/1.wav", "y/1.wav"]
    for name in ("1", "2"):
        textgrid(tmp_path / f"grids/{name}.TextGrid", {"Anna": ONE})
    assert [line[:31] for line in read().problems] == [
        "grids/1.TextGrid could be of wa",
        "grids/2.TextGrid has no recordi",
    ]


@pytest.mark.parametrize("folders", [("anger", "joy"), ("ilo", "viha")])
def test_folders_of_emotions_with_an_aligner_s_textgrids_read_as_without(grids, rows, folders):
    grids(**{f"{name}/1": {"words": SAID} for name in folders})
    assert rows("emotion start_s") == [(name, None) for name in folders]


def test_emotions_in_tiers_outrank_other_names_of_folders_but_not_a_table(tmp_path, grids, rows):
    grids(**{"north/1": {"Anna": ONE[:1]}, "south/2": {"Ben": TWO[:1]}})
    assert rows("emotion") == ["anger", "sadness"]
    (tmp_path / "labels.csv").write_text("path,emotion\n1.wav,fear\n")
    assert rows("emotion") == ["fear"]
    assert rows("emotion", tiers={"Anna": "emotion"}) == ["anger", "sadness"]


@pytest.mark.parametrize("names", [("Aino", "Eino"), ("emotion", "emotion")])
def test_a_folder_for_each_speaker_does_not_hide_emotions_in_another_language(grids, rows, names):
    own = relabel(ONE, "ilo", "ilo")
    grids(**{"aino/1": {names[0]: own}, "eino/2": {names[1]: own}})
    assert rows("emotion") == ["ilo"] * 4


def test_real_word_and_phone_tiers_are_not_taken_for_emotions(tmp_path, shared, read):
    for name in ("mary.wav", "mary.TextGrid"):
        shutil.copy(shared / "annotations/praatio" / name, tmp_path)
    with pytest.raises(IntonaError, match="--tier phone=ignore --tier word=ignore"):
        read()


def test_an_interval_past_the_end_gets_no_advice_on_columns(record):
    textgrid((root := record("a.wav", seconds=2.5)) / "a.TextGrid", {"Anna": ONE})
    with pytest.raises(IntonaError, match="past the file's end") as error:
        ingest(root, load_config(["run.workers=1"]))
    assert "--column" not in str(error.value)


def test_the_option_reaches_inspect_and_an_edit_changes_the_key(record, capsys):
    root = record("a.wav", "b.wav", seconds=9)
    textgrid(root / "a.TextGrid", {"Anna": ONE, "Ben": TWO, "words": SAID})
    main(["inspect", str(root), "--tier", "words=ignore", "-S", "run.workers=1"])
    assert "4 labelled and 1 unlabelled" in "".join(capsys.readouterr())
    settings = [f"corpus.mine.path={root}", "corpus.mine.tiers.words=ignore", "run.workers=1"]
    before = ingest("mine", config := load_config(settings)).key()
    textgrid(root / "a.TextGrid", {"Anna": relabel(ONE, "joy", "joy"), "Ben": TWO, "words": SAID})
    assert ingest("mine", config).key() != before
