"""A methods paragraph, and the table of settings behind it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from intona.config.schema import Config
from intona.config.spaces import written
from intona.corpus.agreement import UNNAMED, agreement
from intona.corpus.raters import TIE_RULE
from intona.evaluation.baseline import FACTORS
from intona.evaluation.marks import MEANINGS
from intona.evaluation.result_files import dotted, settings_used
from intona.evaluation.results import Evaluation
from intona.features.encoders.frames import has_frames
from intona.features.encoders.pooled import encoder_of
from intona.models.interface import ModelSpec, with_members
from intona.registry import model_specs, parts_of, sections_of
from intona.report.page import Block, Folded, Passage
from intona.report.subject import Subject, counted, joined
from intona.runtime.arrays import RATE_HZ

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
_SECTIONS = {
    "demo": "the synthetic corpus",
    "corpus": "reading the corpus",
    "ingest": "its labels and audio",
    "split": "the folds",
    "select": "the columns that were read",
    "search": "the search",
    "frames": "the frames",
    "praat": "Praat's measures",
    "model": "training the networks",
    "augment": "augmenting their training side",
    "network": "the networks' layers",
    "graph": "the graphs",
    "encoder": "the encoders",
    "finetune": "fine-tuning",
    "whisper_medium": "whisper_medium, which has its own",
    "w2v_bert": "w2v_bert, which has its own",
}
_STRETCHED = (
    " Predictions were stretched until those for the validation part had the spread of its "
    "ratings, and kept within the training side's range."
)
_UNITS = {"ms": "ms", "hz": "Hz"}
# Other sentences state these, or no score depends on them.
_STATED = {"split.protocol", "split.train_on", "encoder.checkpoints", "ingest.skip_bad_files"}
_STATED |= {"general.start"}


def protocol_phrase(evaluation: Evaluation) -> str:
    split = evaluation.config.split
    phrase = _PROTOCOLS.get(split.protocol, "{folds}")
    if not all(fold.refits for fold in evaluation.folds):
        phrase += ", whose validation part only validated"
    if split.train_on and "{others}" not in phrase:
        phrase += ", with {others} added to the training side"
    others = joined(split.train_on or ["other corpora"])
    return phrase.format(folds=counted(len(evaluation.folds), "fold"), others=others)


def _model_phrase(model: ModelSpec, config: Config) -> str:
    words = [model.part.about]
    for spec in [request.spec for request in model.requests[:1]]:
        checkpoint = config.encoder.checkpoints.get(encoder_of(spec.name), "")
        source = checkpoint if "encoder" in spec.settings else config.precomputed.get(spec.name, "")
        source = Path(source).name if Path(source).is_absolute() else source
        sets = " or ".join(dict.fromkeys(r.view or r.spec.name for r in model.requests))
        words += [" from ".join(filter(None, [f"reading {sets}", source]))]
        words += ["without altered copies"] * spec.part.precomputed
        if has_frames(spec):  # Its own setting does not choose the copies.
            words += [f"altered copies: {_value_phrase([r.copy for r in model.requests[1:]])}"]
    if model.start:
        words += [f"starting from a head trained on {joined(model.start.corpora)}"]
    return f"{model.name} ({', '.join(filter(None, words))})"


def _value_phrase(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return _value_phrase([f"{old} as {new}" for old, new in value.items()])
    if isinstance(value, tuple | list):
        return joined([_value_phrase(each) for each in value]) if value else "none"
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _setting_phrase(key: str, value: Any) -> str:
    """Such as `hop 10 ms` for hop_ms."""
    *words, last = key.split("_")
    if last in _UNITS:
        return f"{' '.join(words)} {_value_phrase(value)} {_UNITS[last]}"
    return f"{key.replace('_', ' ')} {_value_phrase(value)}"


def _settings_sentences(evaluation: Evaluation, models: Sequence[ModelSpec]) -> Iterator[str]:
    """Every setting that these models' scores depend on, so that a reader can repeat the run."""
    config = evaluation.config
    sections = {"demo": asdict(config.demo)} if "demo" in evaluation.manifest.corpora else {}
    sections["corpus"] = {key: how or "nothing" for key, how in evaluation.manifest.reading.items()}
    sections["ingest"] = {key: value for key, value in asdict(config.ingest).items() if value}
    sections["split"] = {
        key: value for key, value in asdict(config.split).items() if value not in ((), {})
    }
    sections |= sections_of(parts_of(models))
    if "model" in sections:
        sections["model"]["loss"] = LOSSES.get(loss := sections["model"]["loss"], loss)
        if sections["model"]["retrain"] is True:  # It takes the place of the refit.
            del sections["model"]["refit_share"]
        if evaluation.manifest.numeric:
            sections["model"]["loss"] = "squared error"
            del sections["model"]["label_smoothing"], sections["model"]["center_weight"]
    if sections.get("gmm", {}).get("columns") == ():
        sections["gmm"]["columns"] = "all"
    for name, values in sections.items():
        own = [_setting_phrase(k, v) for k, v in values.items() if f"{name}.{k}" not in _STATED]
        if own:
            yield f"For {_SECTIONS.get(name, name)}: {'; '.join(own)}."


def _rater_sentences(evaluation: Evaluation) -> Iterator[str]:
    manifest, found = evaluation.manifest, agreement(evaluation.manifest)
    if found:
        who = "Raters" if UNNAMED in found.raters else f"In all, {len(found.raters):,} raters"
        yield f"{who} gave {found.votes:,} answers for {counted(found.utterances, 'utterance')}."
        if found.alpha is not None:
            yield f"Krippendorff's alpha ({found.level}) was {found.alpha:.3f}."
        if manifest.numeric:
            yield "An utterance's rating was the mean of its raters'."
        else:
            shares = evaluation.config.raters.train_on == "shares"
            yield (
                f"The label was the emotion with the most votes. {TIE_RULE}, which held for "
                f"{counted(found.ties, 'utterance')}. The models were given "
                f"{'the shares of the votes' if shares else 'only the label'} to train on."
            )
    if manifest.unlabelled:
        unused = counted(len(manifest.unlabelled), "unlabelled utterance")
        ties = ", ties included" if found and found.ties else ""
        yield f"We neither trained on nor scored {unused}{ties}."


def _data_sentences(evaluation: Evaluation) -> Iterator[str]:
    manifest, audio = evaluation.manifest, evaluation.config.audio
    scored = [manifest.utterances[row] for row in evaluation.runs[0].rows]
    speakers = len({(u.corpus, u.speaker) for u in scored if u.speaker})
    target = f"{counted(len(manifest.labels), 'emotion')} ({joined(manifest.labels)})"
    if manifest.numeric:
        rated = evaluation.actual[evaluation.runs[0].rows]
        target = f"ratings of {manifest.target} from {rated.min():.4g} to {rated.max():.4g}"
    yield (
        f"We scored {counted(len(scored), 'utterance')} of the corpus {manifest.name}"
        + (f" from {counted(speakers, 'speaker')}" if speakers else "")
        + f", with {target}."
    )
    yield from _rater_sentences(evaluation)
    if manifest.skipped:
        yield f"We left out {counted(len(manifest.skipped), 'item')} of the corpus."
    steps = [f"converted to {RATE_HZ // 1000} kHz mono"]
    if audio.detector == "silero":
        kept = "alone, without pauses over 0.2 s" if audio.trim_silence else "with its pauses"
        steps += [f"cut to the speech that Silero VAD found ({kept}; whole if it found none)"]
    elif audio.trim_silence:
        steps += ["trimmed of silence at both ends"]
    steps += ["levelled"] * audio.normalize_level
    yield f"The audio was {joined(steps)}."


def _choice_sentences(subject: Subject, models: Sequence[ModelSpec]) -> Iterator[str]:
    """What the training side decided: an epoch, the mixtures' size, and searched settings."""
    evaluation, config = subject.evaluation, subject.evaluation.config
    trains = any("model" in model.settings for model in models) and evaluation.folds[0].refits
    if trains and config.model.retrain and "model.retrain" not in config.searched:
        yield (
            "A validation part of the training side chose each network's last epoch, and a new "
            "network then trained up to that epoch on the whole training side."
        )
    mixtures = (detail.chosen for run in evaluation.runs_of("gmm") for detail in run.details)
    sizes = sorted({int(each["components"]) for each in mixtures if "components" in each})
    if sizes and sizes[0] < config.gmm.components and "gmm.components" not in config.searched:
        yield f"The training frames allowed gmm {' or '.join(map(str, sizes))} components."
    chosen: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for run in evaluation.runs:
        for search in (each for detail in run.details for each in detail.searches):
            # A member that is also scored itself is counted there.
            if search["model"] == run.model or search["model"] not in evaluation.models:
                for key, value in search["chosen"].items():
                    chosen[search["model"], key][written(value)] += 1
    if chosen:
        yield (
            "Settings given as several values or a range were chosen within each fold's training "
            f"side, by the {subject.scoring.title} of nested validation, from every combination "
            f"or, beyond {config.search.trials}, from that many candidates of Optuna's TPE sampler."
        )
    for (model, key), counts in chosen.items():
        values = [f"{value} in {counted(n, 'fold')}" for value, n in counts.most_common()]
        yield f"For {model}, {key} was {joined(values)}."


def methods_paragraph(subject: Subject) -> str:
    evaluation, config = subject.evaluation, subject.evaluation.config
    models, scoring = with_members(model_specs(evaluation.models, config)), subject.scoring
    seeds = "from seed" if subject.seeds == 1 else f"averaged over seeds {config.seed} to"
    sentences = [
        *_data_sentences(evaluation),
        f"The models were {joined([_model_phrase(model, config) for model in models])}.",
        *filter(None, [evaluation.paper]),
        f"The protocol was {protocol_phrase(evaluation)}. Scaling and every choice of "
        "hyperparameters used the training side alone." + _STRETCHED * subject.numeric,
        *_choice_sentences(subject, models),
        f"On the same folds, {scoring.baseline} on the {joined(FACTORS)} of each utterance "
        f"reached a {scoring.title} of {evaluation.confounds.scores[scoring.key]:.3f}.",
        *(MEANINGS[mark] for mark in evaluation.marks),
        f"We report {scoring.long_title}, pooled over the folds "
        f"and {seeds} {config.seed + subject.seeds - 1}. {subject.inference.method}",
        f"The software was Intona {version('intona')}, with the following settings.",
    ]
    return " ".join([*sentences, *_settings_sentences(evaluation, models)])


def methods(subject: Subject) -> list[Block]:
    used: dict[str, str] = {}
    for model in subject.evaluation.models:
        used |= dotted(settings_used(subject.evaluation, model))
    table = subject.table("settings", "Settings", ["Key", "Value"], sorted(used.items()))
    paragraph = Passage(f"{subject.prefix}methods", methods_paragraph(subject))
    return [paragraph, Folded("The settings that these models use", [table])]
