"""Tables laid out as their publishers do, read through the command line's options."""

import json
import shlex
from pathlib import Path

import pytest

from intona.api import read_corpus
from intona.cli import inspect, main


@pytest.fixture
def read(tmp_path, monkeypatch):
    """read(table, options, ...fields) writes t.csv, and gives those fields of its utterances."""
    monkeypatch.chdir(tmp_path)

    def run(table, options, *fields, corpus="t.csv"):
        Path("t.csv" if corpus == "voices" else corpus).write_text(table)
        found = []
        monkeypatch.setattr(
            inspect, "run", lambda args, config: found.append(read_corpus(args.corpus, config))
        )
        main(["inspect", corpus, *shlex.split(options)])
        return [tuple(getattr(u, field) for field in fields) for u in found[0].utterances]

    return run


def test_meld(record, read):
    record("dev/dia0_utt1.wav", "train/dia0_utt1.wav")
    table = "Speaker,Emotion,Dialogue_ID,Utterance_ID,StartTime,EndTime\n"
    table += 'Ross,joy,0,1,"00:16:16,059","00:16:21,731"\n'
    path = "--column 'path=dia{Dialogue_ID}_utt{Utterance_ID}.wav'"
    with pytest.raises(SystemExit, match=r"could be dev/dia0_utt1.wav, train/dia0_utt1\.wav"):
        read(table, f"{path} --audio voices")
    with pytest.raises(SystemExit, match="switch them off with --column start= --column end="):
        read(table, f"{path} --audio voices/dev")
    options = f"{path} --audio voices/dev --column start= --column end="
    assert read(table, options, "path", "start_s") == [("dia0_utt1.wav", None)]


def test_msp_podcast(record, read):
    record("1.wav", "2.wav")
    table = "FileName,EmoClass,SpkrID,Gender,Split_Set\n1.wav,N,30,Male,Test1\n"
    table += "2.wav,A,Unknown,Unknown,Train\n"
    options = "--audio voices --column emotion=EmoClass --column speaker=spkrid"
    assert read(table, options, "emotion", "speaker", "gender", "fold") == [
        ("n", "30", "male", "Test1"),
        ("a", "", "", "Train"),
    ]


def test_iemocap_as_emobox_lists_it(record, read):
    names = ["Session1/wav/Ses01F_script01_1_M002.wav", "Session2/wav/Ses02M_impro01_F000.wav"]
    record(*names)
    lines = "\n".join(json.dumps({"wav": f"downloads/iemocap/{n}", "emo": "neu"}) for n in names)
    options = "--audio voices --pattern '{session:5}*_{gender:1}{turn:3}'"
    options += " --column 'speaker={session}{gender}'"
    assert read(lines, options, "path", "speaker", "gender", corpus="t.jsonl") == [
        (names[0], "Ses01M", "male"),
        (names[1], "Ses02F", "female"),
    ]


def test_a_field_of_several_parts_is_missing_if_one_is(record, read):
    record("s1_a_sad.wav", "s1_unknown_sad.wav")
    options = "--pattern '{session}_{who}_{emotion}' --column 'speaker={session}-{who}'"
    assert read("", options, "speaker", corpus="voices") == [("s1-a",), ("",)]


def test_a_unit_can_be_given_with_the_column(record, read):
    record("1.wav")
    options = "--audio voices --column start_samples=start --column end=cutMs"
    found = read("wav,label,start,cutMs\n1,sad,1600,250", options, "start_s", "end_s")
    assert found == [(0.1, 0.25)]


def test_a_missing_file_is_not_taken_from_another_folder(record, read):
    record("1.wav", "b/1.wav")
    with pytest.raises(SystemExit, match=r"1 of 2.*\n  a/1\.wav is missing"):
        read("path,emotion\na/1.wav,sad\nb/1.wav,joy", "--audio voices")


def test_the_options_leave_other_corpora_alone(record, read):
    record("1.wav", "2.wav", "more/sad/1.wav", "more/joy/2.wav")
    options = "--audio voices --column emotion=Mood -S split.train_on=[voices/more]"
    found = read("path,Mood\n1.wav,sad\n2.wav,joy", options, "corpus")
    assert found == [("t",), ("t",), ("more",), ("more",)]


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        ("t.csv", "--column speaker=Who", "lacks: 'Who'. Found: 'path', 'emotion', 'speaker'"),
        ("t.csv", "--column voice=speaker", "'voice' is not a field"),
        ("t.csv", "--column speaker", "FIELD=HEADER"),
        ("t.csv", "--column 'speaker={a'", "unmatched brace"),
        ("t.csv", "--column text=path --column sentence=emotion", "the text twice"),
        ("t.csv", "--column path=", "cannot be switched off"),
        ("t.csv", "--column start=", "switches off the start, which .* does not have"),
        ("t.csv", "--pattern '{speaker}'", "has no effect"),
        ("t.csv", "--pattern '{text}_x'", "does not fit the pattern"),
        ("t.csv", "--audio gone", "gone is not a folder"),
        ("t.csv", "--audio voices/joy", "has no effect"),
        ("t.csv", "-S corpus.mine.pattern=x", "corpus.mine has no effect on t.csv"),
        ("voices", "--column speaker=Who", "need a table"),
        ("voices", "--audio voices", "need a table"),
        ("voices", "--pattern '{speaker}'", "lacks {emotion}"),
    ],
)
def test_an_option_that_cannot_apply_is_an_error(record, read, corpus, options, message):
    root = record("sad/1.wav", "joy/2.wav")
    with pytest.raises(SystemExit, match=message):
        read(f"path,emotion,speaker\n{root}/sad/1.wav,sad,a", options, corpus=corpus)
