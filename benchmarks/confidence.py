"""Whether models know when they are guessing: a part of the robustness benchmark."""

import numpy as np

from intona.features.store import Clips
from intona.inference.bundle import read_bundle
from intona.models.familiarity import MOST_FAMILIAR
from intona.models.fitted import Predictor
from intona.models.interface import Data

MOST_GAP, MOST_ERROR, LEAST_FAMILIAR = 0.10, 0.05, 0.9
HEADER = "Calibration error | Familiar | Confidence less accuracy elsewhere | Familiar elsewhere"


def calibration_error(confidence, right):
    """The mean distance between confidence and accuracy, in ten bins of confidence."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def outcomes(planned, bundle, corpus, features, rows):
    """[3, rows]: the confidence, whether it was right, and whether the clip was familiar."""
    (model,) = planned.models
    request = model.requests[0]
    clips = Clips.open(features / request.whole.folder).first_columns(request.width).take(rows)
    found = Predictor(model, read_bundle(bundle).states[model.name])(Data({"": clips}))
    predicted = np.array(planned.manifest.labels)[found.probabilities.argmax(1)]
    right = predicted == [corpus.utterances[row].emotion for row in rows]
    return np.array([found.probabilities.max(1), right, found.novelty <= MOST_FAMILIAR])


def corpus_row(name, by_corpus):
    """On its own unheard speakers, and on the other corpora's clips of the emotions it knows."""
    planned, features, bundles = by_corpus[name]
    folds = zip(bundles, planned.folds, strict=True)
    own = np.hstack([outcomes(planned, b, planned.manifest, features, f.test) for b, f in folds])
    elsewhere = []
    for other, its_features, _ in (entry for key, entry in by_corpus.items() if key != name):
        known = [u.emotion in planned.manifest.labels for u in other.manifest.utterances]
        found = outcomes(planned, bundles[0], other.manifest, its_features, np.flatnonzero(known))
        elsewhere.append([np.mean(found[0] - found[1]), found[2].mean()])
    return [calibration_error(*own[:2]), own[2].mean(), *np.mean(elsewhere or [[0, 0]], 0)]


def confidence_table(fitted):
    """Prints it, and returns each target's ratio. `fitted` is by model and then by corpus."""
    print(f"\n| Model | Trained on | {HEADER} |\n|---|---|--:|--:|--:|--:|")
    ratios = []
    for model, by_corpus in fitted.items():
        rows = {name: corpus_row(name, by_corpus) for name in by_corpus}
        errors, familiar, gaps, _ = table = np.transpose(list(rows.values()))
        for name, values in (*rows.items(), ("mean", table.mean(1))):
            print(f"| {model} | {name} | {' | '.join(f'{v:.3f}' for v in values)} |", flush=True)
        ratios += [MOST_ERROR / errors.max(), familiar.min() / LEAST_FAMILIAR]
        ratios += [MOST_GAP / max(abs(gaps.mean()), 1e-9)]
    return ratios
