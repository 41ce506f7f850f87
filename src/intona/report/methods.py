"""A methods paragraph, and the table of settings behind it."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from intona.arrays import RATE_HZ
from intona.config.schema import Config
from intona.evaluation.export import dotted, settings_used
from intona.evaluation.results import Evaluation
from intona.evaluation.statistics import CONFIDENCE, RESAMPLES
from intona.models.table import settings_of
from intona.report.page import Block, Folded, Passage
from intona.report.subject import Subject, counted

LOSSES = {"ce": "cross-entropy", "ce_center": "cross-entropy plus center loss"}
_PROTOCOLS = {
    "speaker": "{folds} of whole speakers",
    "loso": "one speaker left out at a time, in {folds}",
    "given": "{folds} given with the corpus",
    "random": "{folds} drawn at random",
    "test1": "{folds} with the same speakers and sentences on both sides",
    "test2": "{folds} with the same speakers but other sentences on the two sides",
    "test3": "{folds} with other speakers but the same sentences on the two sides",
    "test4": "{folds} with other speakers and other sentences on the two sides",
    "cross_corpus": "training on {others} alone",
}
_MODELS = {
    "svm": "a support vector machine with {c.svm.loss} loss on statistics of each utterance",
    "gmm": "a Gaussian mixture of {c.gmm.components} components per emotion on {c.gmm.features}",
    "lstm": "an LSTM on {c.network.features}",
    "crnn": "a convolutional recurrent network on {c.network.features}",
    "cnn": "a convolutional network on {c.network.features}",
    "cnn_lstm": "a convolutional network and an LSTM on {c.network.features}",
    "gcn": "a graph convolutional network on a {c.graph.topology} of {c.network.features} frames",
    "gcn_bilstm": "a graph convolutional network and a bidirectional LSTM on a "
    "{c.graph.topology} of {c.network.features} frames",
    "rnn": "an LSTM on windows of {c.rnn.window_frames} {c.rnn.features} frames",
    "wrn": "a wide residual network on spectrogram segments",
    "ensemble": "a softmax layer on the outputs of rnn and wrn",
    "fusion": "a combination of {members}",
}
_MARKS = {
    "synthetic": "The speech is synthetic, so the scores say nothing about real speech.",
    "speaker-dependent": "The results are speaker-dependent: they do not show how the models do "
    "on new speakers.",
    "speaker-adapted": "The results are speaker-adapted: features were normalised by each "
    "speaker's own unlabelled recordings, also for the scored speakers.",
}


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def protocol_phrase(evaluation: Evaluation) -> str:
    split = evaluation.config.split
    phrase = _PROTOCOLS.get(split.protocol, "{folds}")
    if split.train_on and "{others}" not in phrase:
        phrase += ", with {others} added to the training side"
    others = _listed(split.train_on or ["other corpora"])
    return phrase.format(folds=counted(len(evaluation.folds), "fold"), others=others)


def _model_phrase(model: str, config: Config) -> str:
    if model in config.encoder.checkpoints:
        return f"{model} (a classifier on the frozen encoder {config.encoder.checkpoints[model]})"
    if model not in _MODELS:
        return model
    return f"{model} ({_MODELS[model].format(c=config, members=_listed(config.fusion.members))})"


def _data_sentences(evaluation: Evaluation) -> Iterator[str]:
    manifest, audio = evaluation.manifest, evaluation.config.audio
    scored = [manifest.utterances[row] for row in evaluation.runs[0].rows]
    speakers = len({(u.corpus, u.speaker) for u in scored if u.speaker})
    yield (
        f"We scored {counted(len(scored), 'utterance')} of the corpus {manifest.name}"
        + (f" from {counted(speakers, 'speaker')}" if speakers else "")
        + f", with {counted(len(manifest.labels), 'emotion')} ({_listed(manifest.labels)})."
    )
    if manifest.skipped:
        yield f"We left out {counted(len(manifest.skipped), 'item')} of the corpus."
    steps = [f"converted to {RATE_HZ // 1000} kHz mono"]
    steps += ["trimmed of silence"] * audio.trim_silence + ["levelled"] * audio.normalize_level
    yield f"The audio was {_listed(steps)}."


def _training_sentences(config: Config) -> Iterator[str]:
    model, copies = config.model, config.augment.copies
    weight = f" (weight {model.center_weight:g})" if model.loss == "ce_center" else ""
    yield (
        f"Networks were trained with {LOSSES[model.loss]}{weight} for at most {model.epochs} "
        f"epochs, in batches of {model.batch_size}, at a learning rate of {model.learning_rate:g}."
    )
    if copies:
        yield f"Their training side included altered copies of its audio ({_listed(copies)})."


def methods_paragraph(subject: Subject) -> str:
    evaluation, config, bootstrap = subject.evaluation, subject.evaluation.config, subject.bootstrap
    sentences = [
        *_data_sentences(evaluation),
        f"We evaluated {_listed([_model_phrase(m, config) for m in evaluation.models])}.",
        f"The protocol was {protocol_phrase(evaluation)}. Scaling and every choice of "
        "hyperparameters used the training side alone.",
        *(_MARKS.get(mark, f"The results are {mark}.") for mark in evaluation.marks),
    ]
    if any("augment" in settings_of(model, config) for model in evaluation.models):
        sentences += _training_sentences(config)
    seeds = f"averaged over {subject.seeds} seeds" if subject.seeds > 1 else "from one seed"
    sentences.append(
        "We report unweighted average recall (UAR), accuracy and macro F1, pooled over the folds "
        f"and {seeds}. The {CONFIDENCE:.0%} intervals are Student's t intervals, with the standard "
        f"error from {RESAMPLES:,} bootstrap resamples of the "
        f"{'speakers' if bootstrap.by_speaker else 'utterances'}."
    )
    if len(evaluation.models) > 1:
        sentences.append("Models were compared on the same resamples, with Holm's correction.")
    return " ".join([*sentences, f"The software was Intona {version('intona')}."])


def methods(subject: Subject) -> list[Block]:
    used: dict[str, str] = {}
    for model in subject.evaluation.models:
        used |= dotted(settings_used(subject.evaluation, model))
    table = subject.table("settings", "Settings", ["Key", "Value"], sorted(used.items()))
    paragraph = Passage(f"{subject.prefix}methods", methods_paragraph(subject))
    return [paragraph, Folded("The settings that these models use", [table])]
