"""EmoDB, one speaker out at a time, from a cold cache: Intona against Nkululeko's ComParE + SVM.

Each is a whole command with its report, on all cores. The ratio is that of `svm`.
"""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import emodb_folder, finish, intona, peer_python, seconds
from intona.corpus.ingest import ingest
from intona.features.encoders.checkpoints import checkpoint_of
from intona.runtime.outputs import csv_text
from intona.settings import load_config

PEER = ["nkululeko==1.14.1"]
SETTINGS = """\
[EXP]
root = ./
name = run{run}
[DATA]
databases = ['emodb']
emodb = ./emodb.csv
emodb.type = csv
emodb.audio_path = /
emodb.split_strategy = speaker_split
target = emotion
labels = {labels}
[FEATS]
type = ['os']
set = ComParE_2016
scale = standard
[MODEL]
type = svm
logo = 10
"""
# The peer trains on each clip once, and so does the second row.
ROWS = [["whisper_base"], ["svm", "-Ssvm.copies=[]"], ["svm"]]
RUNS = 2  # The quicker counts, so that neither side pays for a cold disk.


def time_peer(manifest, folder, run):
    python = peer_python("nkululeko", PEER)
    rows = [[manifest.file(u), u.emotion, f"s{u.speaker}", u.gender] for u in manifest.utterances]
    (folder / "emodb.csv").write_text(csv_text([["file", "emotion", "speaker", "gender"], *rows]))
    (folder / "peer.ini").write_text(SETTINGS.format(run=run, labels=list(manifest.labels)))
    command = [python, "-m", "nkululeko.nkululeko", "--config", "peer.ini"]
    with (folder / "peer.log").open("w") as log:
        return seconds(
            lambda: subprocess.run(command, cwd=folder, check=True, stdout=log, stderr=log)
        )


def main():
    corpus = emodb_folder()
    manifest = ingest(corpus, load_config())
    checkpoint_of("whisper_base", load_config().encoder, "cpu")  # The download is not timed.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        theirs = min(time_peer(manifest, folder, run) for run in range(RUNS))
        results = [line for line in (folder / "peer.log").read_text().splitlines() if "UAR" in line]
        print(f"Nkululeko     {theirs:5.1f} s  {results[-1]}")
        for number, (model, *flags) in enumerate(ROWS):
            out = folder / f"out{number}"
            arguments = ["evaluate", corpus, "--model", model, "--protocol", "loso", "--out", out]
            command = partial(intona, *arguments, *flags)
            caches = [folder / f"cache{number}-{run}" for run in range(RUNS)]
            ours = min(seconds(partial(command, cache=cache)) for cache in caches)
            uar = json.loads((out / "summary.json").read_text())["emodb"][model]["uar"]
            print(f"{model:13} {ours:5.1f} s  UAR {uar:.3f}  {theirs / ours:.2f}x", *flags)
    finish(theirs / ours, "Nkululeko")


if __name__ == "__main__":
    main()
