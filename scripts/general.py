"""Rebuild the shipped model `general` from EmoDB and RAVDESS: `make general DATA=FOLDER`.

It is a ridge regression on the layers' means, with a second penalty: an answer should not change
within an utterance, nor when the utterance is cut short, altered or heard in a room. Most of what
tells one language or studio from another lies in those same directions.
The corpora under `--data` only give the card its scores.
"""

import argparse
import functools
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.development import CORPORA, UNHEARD, place_of
from intona import api
from intona.audio.loading import load_audio
from intona.audio.versions import versions
from intona.config.schema import Config
from intona.corpus.ingest import ingest
from intona.corpus.manifest import Manifest, Utterance
from intona.evaluation.scores import score
from intona.features.encoders.pooled import encoded
from intona.features.sets import FeatureSpec
from intona.features.store import Clips
from intona.inference.bundle import Bundle, save_bundle
from intona.inference.card import Terms, Transfer, card_of
from intona.inference.lineage import record_of
from intona.inference.packing import pack
from intona.models.fitted import Predictor, fit_model
from intona.models.interface import Data, Fit, ModelSpec, Task
from intona.models.kernel.tuning import fit_scaler, penalised_solution, scaled
from intona.registry import Resolver
from intona.runtime.arrays import RATE_HZ, Arrays, Floats, Ints
from intona.runtime.bundle_files import GENERAL, HEARD, SHIPPED
from intona.runtime.keys import digest
from intona.runtime.storage import cache_root, read_entry, scratch_folder, write_arrays
from intona.runtime.workers import one_thread, run_jobs
from intona.settings import load_config

SOURCES = {"emodb": 1, "ravdess": 3}  # Every how many of its clips are cut and altered.
# The weight of each kind of change, against the error on the labels.
CHANGES = {"room": 0.5, "within": 0.2, "excerpt": 0.25, "speed": 1.0, "line": 1.0}
PENALTY = 7.0  # On the weights of standardised columns.
TERMS = Terms(
    "This model may be used and shared only under CC BY-NC-SA 4.0, the terms of RAVDESS "
    "(https://creativecommons.org/licenses/by-nc-sa/4.0/): not commercially, under the same terms, "
    "and with these credits for the recordings that it learned from.",
    (
        'EmoDB (CC BY 4.0): Burkhardt, Paeschke, Rolfes, Sendlmeier and Weiss, "A database of '
        'German emotional speech", Interspeech 2005.',
        "RAVDESS (CC BY-NC-SA 4.0): Livingstone and Russo, PLoS ONE 2018, "
        "doi:10.1371/journal.pone.0196391.",
    ),
)


def changes_of(spec: FeatureSpec, config: Config, job: tuple[Path, Utterance]) -> Arrays:
    """By kind, how the layers' means move away from those of the whole, clean clip."""
    file, utterance = job
    path = cache_root() / "general" / digest(spec.key, config.audio, utterance.digest)
    if cached := read_entry(path):
        return cached

    def steps(samples: Floats) -> Floats:
        (states,) = encoded(np.ascontiguousarray(samples), spec.arguments[0])
        return np.hstack(list(states))

    random = np.random.default_rng(int(utterance.digest, 16))
    copy = str(random.choice(["speed", "speed", "noise", "channel"]))
    audio = versions(load_audio(file), utterance.digest, ["", copy], config.audio)[0]
    clean = steps(audio[""])
    tenths = clean[: len(clean) // 5 * 5].reshape(-1, 5, clean.shape[1]).mean(1)  # Of a second.
    length = min(len(audio[""]), round(random.uniform(0.6, 1.1) * RATE_HZ))
    excerpt = audio[""][random.integers(len(audio[""]) - length + 1) :][:length]
    rows = {
        "within": tenths[1:-1:2],
        "excerpt": steps(excerpt).mean(0, keepdims=True),
        "speed" if copy == "speed" else "line": steps(audio[copy]).mean(0, keepdims=True),
    }
    changes: Arrays = {kind: (r - clean.mean(0)).astype(np.float16) for kind, r in rows.items()}
    write_arrays(path, changes)
    return changes


def features_of(manifest: Manifest, model: ModelSpec, config: Config) -> dict[str, Clips]:
    with scratch_folder() as folder:
        api.build_features(manifest, [model], config, folder)
        stores = {r.copy: Clips.open(folder / r.folder) for r in model.requests}
        return {copy: replace(clips, values=clips.frames()) for copy, clips in stores.items()}


def scatter_of(changes: list[Arrays]) -> Floats:
    kinds = {
        kind: np.vstack([each[kind] for each in changes if kind in each], dtype=np.float32)
        for kind in CHANGES
    }
    return np.asarray(sum(CHANGES[kind] / len(d) * (d.T @ d) for kind, d in kinds.items()))


def fit(corpus: Ints, scatters: Floats, means: Ints, task: Task, *settings: object) -> Fit:
    """`corpus` is each row's position in `scatters`, and `means` the columns that are used."""
    scaler = fit_scaler(task)
    rows, scale = scaled(task.data.clips, scaler)[:, means], scaler["scale"][means]

    def solved(own: Ints) -> tuple[Floats, Floats]:
        # Each emotion counts the same, and within it each corpus that has it.
        labels = task.labels[own]
        cell = corpus[own] * task.classes + labels
        shares = 1 / np.bincount(cell)[cell]
        shares = shares / np.bincount(labels, shares)[labels] / len(np.unique(labels))
        centre = shares.astype(np.float32) @ rows[own]
        weighted = (centred := rows[own] - centre).T * shares.astype(np.float32)
        system = weighted @ centred + scatters[np.unique(corpus[own])].mean(0) * np.outer(
            scale, scale
        )
        weights = penalised_solution(system, PENALTY, weighted @ task.targets[own])
        return weights, -centre @ weights

    scores = []
    for own, held in task.inner:
        weights, bias = solved(own)
        scores.append(rows[held] @ weights + bias)
    every = np.zeros((len(scaler["mean"]), task.classes), np.float16)
    every[means], bias = solved(np.arange(len(rows)))
    heldout = np.concatenate([held for _, held in task.inner])
    return Fit(scaler | {"weights": every, "bias": bias}, heldout, np.concatenate(scores))


def trained(model: ModelSpec, config: Config, data: Path) -> tuple[Manifest, Arrays]:
    spec, manifests, rows, scatters = model.requests[0].spec, [], [], []
    means = np.flatnonzero(["_mean_" in name for name in spec.columns])
    for name, step in SOURCES.items():
        manifest = ingest(place_of(name, data), config)
        clips = features_of(manifest, model, config)
        by_sound = sorted(manifest.utterances, key=lambda u: u.digest)
        jobs = [(manifest.file(u), u) for u in by_sound[::step]]
        changes = run_jobs(functools.partial(changes_of, spec, config), jobs, config.run, name, 1.5)
        room = (clips["room"].values - clips[""].values)[:, means]
        scatters.append(scatter_of([*changes, {"room": room}]))
        own = tuple(u.changed(corpus=name) for u in manifest.utterances)
        manifests.append(Manifest(name, own, {name: manifest.roots[manifest.name]}))
        rows += list(clips[""].values[:, None])
    first, second = manifests
    both = Manifest(GENERAL, first.utterances + second.utterances, first.roots | second.roots)
    corpus, labels = (
        np.array([u.corpus == second.name for u in both.utterances], int),
        both.label_numbers(),
    )
    # A head of each corpus answers for the other, which sets the confidence for a new corpus.
    shared = np.isin(labels, np.intersect1d(labels[corpus == 0], labels[corpus == 1]))
    inner = tuple(
        (np.flatnonzero(corpus == c), np.flatnonzero(shared & (corpus != c))) for c in (0, 1)
    )
    task = Task(
        GENERAL, Data({"": Clips.of(rows, spec.columns)}), labels, len(both.labels), inner, 0
    )
    part = replace(model.part, fit=functools.partial(fit, corpus, np.array(scatters), means))
    with one_thread():
        state = fit_model(replace(model, part=part), task).state
    return both, state | {"familiar.whitening": state["familiar.whitening"].astype(np.float16)}


def transfer(
    name: str, data: Path, model: ModelSpec, state: Arrays, labels: tuple[str, ...], config: Config
) -> Transfer:
    manifest = ingest(place_of(name, data), config)
    rows = np.flatnonzero([u.emotion in labels for u in manifest.utterances])
    clips = features_of(manifest, replace(model, requests=model.requests[:1]), config)[""]
    answers = Predictor(model, state)(Data({"": clips.take(rows)})).probabilities
    actual = np.array([labels.index(manifest.utterances[row].emotion) for row in rows])
    shared = np.unique(actual)
    closed, free = shared[answers[:, shared].argmax(1)], answers.argmax(1)
    uars = [score(actual, predicted, len(labels))["uar"] for predicted in (closed, free)]
    title, language, credit, _ = CORPORA[name]
    figures = (round(float(value), 3) for value in (*uars, answers.max(1).mean()))
    return Transfer(title, language, credit, len(shared), *figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="without it, the card gives no scores")
    parser.add_argument("--out", type=Path, default=SHIPPED)
    args, config = parser.parse_args(), load_config(in_project=False)
    resolver = Resolver(config, inputs={GENERAL: ["whisper_small"]})
    model = replace(resolver.model(GENERAL), requests=resolver.model("whisper_small").requests)
    both, state = trained(model, config, args.data or Path())
    rows, others = np.arange(len(both.utterances)), UNHEARD if args.data else ()
    transfers = tuple(transfer(n, args.data, model, state, both.labels, config) for n in others)
    card = replace(card_of(both, rows, config, None), transfers=transfers, terms=TERMS)
    heard = record_of(both, rows, config, None) or {}
    # Every other corpus also has speakers numbered 01 to 24.
    states = {GENERAL: state, HEARD: heard | {"speakers": heard["speakers"][:0]}}
    save_bundle(Bundle(pack(model, both.labels, card, config), states), args.out)
    print(*transfers, sep="\n")


if __name__ == "__main__":
    main()
