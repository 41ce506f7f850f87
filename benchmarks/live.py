"""The live timeline on EmoDB speakers that the model has not heard: quality, delay and memory.

Its quality is set beside that of the division that `predict` makes with a whole clip in view.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import soundfile

import intona
from benchmarks.harness import emodb_folder, finish
from intona.api import read_corpus
from intona.audio.loading import RATE_HZ, load_audio
from intona.runtime.outputs import csv_text

BLOCK = RATE_HZ // 50
MOST_DELAY_S, MOST_GROWTH_MB = 1, 20
# The range of the pauses in seconds, the range of each sentence's gain in dB, and the SNR in dB.
CONDITIONS = {
    "Pauses of 0.5 to 2 s": ((0.5, 2), 0, 45),
    "Pauses of 0.1 to 0.6 s": ((0.1, 0.6), 0, 45),
    "No pauses": ((0, 0), 0, 45),
    "Levels up to 30 dB apart": ((0.5, 2), 30, 60),
    "Noise at 15 dB SNR": ((0.5, 2), 0, 15),
}
# Run in the page: the seconds from the recorder's start to each stretch that is listed.
WATCH = """() => {
  const start = MediaRecorder.prototype.start;
  MediaRecorder.prototype.start = function (...given) {
    window.startMs = performance.now();
    start.apply(this, given);
  };
  window.shownS = [];
  new MutationObserver(() => {
    while (shownS.length < heard.children.length) shownS.push((performance.now() - startMs) / 1e3);
  }).observe(heard, { childList: true });
}"""


def talk(clips, pauses_s, gains_db, snr_db):
    """The sentences in a row, and each one's first sample and the one after its last."""
    random, parts = np.random.default_rng(0), []
    for clip in clips:
        gain = 0.05 / clip.std() * 10 ** (-random.uniform(0, gains_db) / 20)
        parts += [clip * gain, np.zeros(round(random.uniform(*pauses_s) * RATE_HZ))]
    edges = np.cumsum([0, *map(len, parts)])
    noise = 0.05 * 10 ** (-snr_db / 20) * random.standard_normal(edges[-1])
    return np.float32(np.concatenate(parts) + noise), edges[:-1].reshape(-1, 2)


def quality(stretches, spans, emotions):
    """The shares of the sentences' time that are in a stretch, and in one of their own emotion."""
    stretches = list(stretches)
    found = RATE_HZ * np.array([(s.start_s, s.end_s) for s in stretches])
    shared = np.diff(found.clip(spans[:, None, :1], spans[:, None, 1:]))[..., 0]
    right = np.equal.outer(emotions, [s.predicted for s in stretches])
    total = np.diff(spans).sum()
    return f"{len(found)} | {shared.sum() / total:.1%} | {(shared * right).sum() / total:.1%}"


def followed(recognizer, samples):
    """The stretches, and for each the audio that came after its end and the time to compute."""
    stream, stretches, delays = recognizer.stream(RATE_HZ), [], []
    for start in range(0, len(samples), BLOCK):
        before = time.perf_counter()
        for stretch in stream.feed(samples[start : start + BLOCK]):
            waited_s = (start + BLOCK) / RATE_HZ - stretch.end_s
            stretches.append(stretch)
            delays.append((waited_s, time.perf_counter() - before))
    return stretches + stream.finish(), delays


def delay_row(name, delays):
    """Prints it, and returns the delay that 95% of the stretches keep to."""
    waited_s, computed_s = np.transpose(delays)
    total_s = waited_s + computed_s
    cells = [f"{np.median(s):.2f}, {s.max():.2f}" for s in (waited_s, computed_s, total_s)]
    in_time = np.sum(total_s <= MOST_DELAY_S)
    print(f"| {name} | {' | '.join(cells)} | {in_time} of {len(delays)} |", flush=True)
    return np.percentile(total_s, 95)


def page_delays_s(bundle, samples):
    """By the clock, from each stretch's end until the page lists it, with these as microphone."""
    from playwright.sync_api import sync_playwright

    serve = [Path(sys.executable).with_name("intona"), "serve", bundle, "--port", "0"]
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        soundfile.write(heard := Path(scratch, "heard.wav"), samples, RATE_HZ)
        arguments = [
            "--disable-background-networking",
            "--use-fake-ui-for-media-stream",
            "--use-fake-device-for-media-stream",
            f"--use-file-for-fake-audio-capture={heard}",
        ]
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=arguments
        )
        page, replies = browser.new_page(), []
        page.on("response", lambda reply: "/live/" in reply.url and replies.append(reply))
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline())
                page.wait_for_timeout(10_000)  # The server loads its model.
                page.evaluate(WATCH)
                page.click("#record")
                page.wait_for_timeout(1000 * len(samples) / RATE_HZ)
                shown_s = page.evaluate("shownS")
                ends_s = [s["end"] for reply in replies[:] for s in reply.json()["timeline"]]
            finally:
                browser.close()
                server.terminate()
    return np.subtract(shown_s, ends_s[: len(shown_s)])


def growth_mb(recognizer, samples, hours):
    stream, process, held_mb = recognizer.stream(RATE_HZ), psutil.Process(), []
    before, rounds = time.process_time(), int(np.ceil(hours * 3600 * RATE_HZ / len(samples)))
    for _ in range(rounds):
        for start in range(0, len(samples), 5 * BLOCK):
            stream.feed(samples[start : start + 5 * BLOCK])
        held_mb.append(process.memory_info().rss / 1e6)
    round_s = len(samples) / RATE_HZ
    print(
        f"\nMemory: {held_mb[0]:.0f} MB after {round_s / 60:.0f} min, and {held_mb[-1]:.0f} MB "
        f"after {rounds * round_s / 3600:.1f} h, at "
        f"{rounds * round_s / (time.process_time() - before):.0f} times real time."
    )
    return max(held_mb) - held_mb[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=200, help="in each condition")
    parser.add_argument("--hours", type=float, default=2, help="of audio, to watch the memory")
    parser.add_argument("--bundle", action="append", help="timed too; default: general")
    parser.add_argument("--page", action="store_true", help="only time the page, in Chromium")
    args, config = parser.parse_args(), intona.load_config(["run.workers=1", "svm.copies=[]"])
    corpus = read_corpus(emodb_folder(), config)
    known = sorted({u.speaker for u in corpus.utterances})[::2]
    rows = [(corpus.file(u), u.emotion, u.speaker) for u in corpus.utterances]
    unheard = [row for row in rows if row[2] not in known]
    unheard = [unheard[i] for i in np.random.default_rng(0).permutation(len(unheard))[: args.clips]]
    clips, emotions = [load_audio(row[0]) for row in unheard], [row[1] for row in unheard]
    usual, _ = talk(clips[:40], *next(iter(CONDITIONS.values())))
    bundles = args.bundle or ["general"]
    if args.page:
        delays_s = np.concatenate([page_delays_s(bundle, usual) for bundle in bundles])
        print(
            f"{np.median(delays_s):.2f} s at the median and {delays_s.max():.2f} s at most. "
            f"{np.sum(delays_s <= MOST_DELAY_S)} of {len(delays_s)} are within {MOST_DELAY_S} s."
        )
        finish(MOST_DELAY_S / np.percentile(delays_s, 95))
        return
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "known.csv")
        table.write_text(
            csv_text([("path", "emotion", "speaker"), *(r for r in rows if r[2] in known)])
        )
        recognizer = intona.load(intona.train(table, "svm", Path(scratch, "svm"), config))
    print("| Condition | Live: stretches | Covered | Right | Whole: stretches | Covered | Right |")
    print(f"|---|{'--:|' * 6}")
    delays = []
    for name, condition in CONDITIONS.items():
        samples, spans = talk(clips, *condition)
        live, its_delays = followed(recognizer, samples)
        assert live == list(recognizer.timeline(samples, RATE_HZ))
        whole = recognizer.sentences(samples, "", {}, {})
        print(f"| {name} | {' | '.join(quality(s, spans, emotions) for s in (live, whole))} |")
        delays += its_delays
    print("\n| Seconds: median, most | Audio waited for | Computing | Together | Within 1 s |")
    print(f"|---|{'--:|' * 4}")
    usual_s = [delay_row("svm", delays)]
    for bundle in bundles:
        usual_s.append(delay_row(bundle, followed(intona.load(bundle), usual)[1]))
    grown_mb = growth_mb(recognizer, usual, args.hours)
    print("\nThe worst ratio to a target:")
    finish(min(MOST_DELAY_S / max(usual_s), MOST_GROWTH_MB / max(grown_mb, 1e-9)))


if __name__ == "__main__":
    main()
