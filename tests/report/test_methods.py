import pytest
from made_up import made_up

from intona import evaluate
from intona.evaluation.result_files import dotted
from intona.registry import Registry
from intona.report.methods import methods_paragraph
from intona.report.subject import Subject
from intona.settings import load_config

MODELS = list(Registry().models)
OTHER_WORDS = {
    "speaker": "loso",
    "chain": "cycle",
    "kipf": "sum",
    "ce": "ce_center",
    "weights": "none",
    "mean": "attention",
    "map": "em",
    "diagonal": "full",
    "silero": "energy",
    "autocorrelation": "dio",
    "squared": "hinge",
    "True": "false",
    "False": "true",
}
OTHER_VALUES = {
    "ingest.drop_labels": "[calm]",
    "ingest.na_speaker": "name",
    "ingest.channel": "2",
    "split.train_on": "[ravdess]",
    "split.other_speakers": "[ravdess]",
    "gmm.columns": "[mfcc1]",
    "paper": "ensemble",
    "fusion.members": "[svm, gmm]",
    "encoder.depth": "[0.4, 0.9]",
    "finetune.depth": "[0.3, 0.7]",
    "whisper_medium.depth": "[0.2, 0.9]",
    "best.members": "[svm, gmm]",
    "w2v_bert.depth": "[0.2, 0.9]",
    "encoder.precision": "float32",
    "model.device": "cpu",
}
# These choose what is run, and where. `repeats` and skipped files show through the results.
NO_SCORE = ("corpora", "models", "corpus.", "bundle.", "run.", "repeats", "ingest.skip_bad_files")
NO_SCORE += ("target", "raters.")  # These need ratings or votes: see test_ratings_report.py.
NO_SCORE += ("plugins", "precomputed")  # These only offer more names for other settings to choose.
NO_SCORE += ("general.start",)  # It needs a bundle.
NO_SCORE += ("paper_except", "search.trials")  # These need a paper or a search: see test_papers.py.
NO_SCORE += ("select.",)  # Not every model can take it, so it has a test of its own.
SETTINGS = {k: v for k, v in dotted(load_config().tree()) if not k.startswith(NO_SCORE)}


def paragraph(*settings, models=MODELS):
    evaluation = made_up(dict.fromkeys(models, 1.0), takes=1, name="demo", settings=settings)
    return methods_paragraph(Subject(evaluation))


def other_value(key, value):
    if key.endswith("copies"):
        return "[noise]"
    if key.endswith("features") or ".checkpoints." in key:
        return "spectrogram"
    if value.replace(".", "").isdigit():
        return int(value) + 1 if value.isdigit() else float(value) + 0.001
    return OTHER_VALUES.get(key) or OTHER_WORDS[value]


def test_an_encoders_frames_are_named_with_their_source_and_copies():
    text = paragraph("network.features=whisper_small_frames", models=["gcn"])
    assert "reading whisper_small_frames from openai/whisper-small, altered copies: room)" in text


def test_a_start_is_named_by_its_corpora():
    assert "starting from a head trained on emodb and ravdess)" in paragraph(models=["general"])


@pytest.mark.parametrize("key", SETTINGS)
def test_every_setting_changes_the_paragraph(key):
    models = ["svm"] if key == "adapt.speaker" else MODELS  # Fine-tuning refuses it.
    changed = paragraph(f"{key}={other_value(key, SETTINGS[key])}", models=models)
    assert changed != paragraph(models=models)


def test_a_subset_of_columns_is_stated():
    text = paragraph("select.groups=[pitch]", "select.columns=[zcr]", models=["gcn"])
    assert "For the columns that were read: groups pitch; columns zcr." in text


def test_the_columns_that_were_named_are_stated(demo, table_of, tiny):
    table = table_of(demo, demo.utterances)
    config = tiny(f"corpus.mine.path={table}", "corpus.mine.columns.emotion=gender")
    assert "emotion from gender" in methods_paragraph(Subject(evaluate(table, ["svm"], config)))


def test_a_members_settings_and_a_label_map_are_stated_and_unused_ones_are_not():
    text = paragraph("ingest.label_map={calm: neutral}", models=["fusion"])
    assert (
        "For svm: features statistics; loss squared; copies noise, channel, speed and room." in text
    )
    assert "label map calm as neutral" in text
    assert paragraph("gmm.components=8", models=["svm"]) == paragraph(models=["svm"])
