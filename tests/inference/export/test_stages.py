"""Each part of an exported graph against the NumPy code that it restates."""

import functools
import itertools

import numpy as np
import pytest
import soxr
from bundled import conversation, files

from intona.audio import detector, level, passages, rises, speech
from intona.config.schema import AudioConfig
from intona.inference.export import (
    detector_graph,
    level_graph,
    passages_graph,
    rises_graph,
    speech_graph,
    stretches_graph,
)
from intona.inference.export.judge_graph import Verdict as VerdictTensors
from intona.inference.export.spans_graph import Spans
from intona.inference.export.tensors import Program, branch, concat, described, repeat_while
from intona.inference.outcomes import Segment, summary
from intona.inference.stretches import Divider, Verdict
from intona.runtime.arrays import RATE_HZ
from intona.runtime.onnx_graph import session


def compiled(function, *kinds):
    """A function of tensors with one axis each, as one of arrays."""
    program = Program()
    inputs = [program.placeholder(kind) for kind in kinds or ["f"]]
    outputs = function(*inputs)
    model = program.model({}, {})
    model.graph.input.extend(described(each, [each.name]) for each in inputs)
    model.graph.output.extend(map(described, outputs))
    run = session(model.SerializeToString()).run
    names = [each.name for each in inputs]
    return lambda *arrays: run(
        None, dict(zip(names, map(np.asarray, arrays, kinds or "f", strict=True), strict=True))
    )


def pairs(starts, ends):
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


@functools.cache
def talk(seed, clips=3):
    """The demo's voices with pauses, knocks, an offset, noise and a change of gain."""
    random = np.random.default_rng(seed)
    samples, _ = conversation(random.choice(files(), clips), random.uniform(0.1, 1.6))
    for at in random.integers(len(samples) - 400, size=2 * clips):
        knock = random.standard_normal(400) * np.exp(-np.arange(400) / 60)
        samples[at : at + 400] += knock * 10 ** random.uniform(-1.5, 0.5)
    samples[random.integers(len(samples)) :] *= random.uniform(0.1, 2)
    samples += random.normal(0.01, 10 ** random.uniform(-5, -2), len(samples)).astype("f")
    return samples * np.float32(10 ** random.uniform(-2, 0.5))


def test_a_loop_with_a_branch_counts_collatzs_steps():
    def steps(start):
        def step(n, count):
            return [*branch((n % 2).equals(0), lambda: [n // 2], 3 * n + 1), count + 1]

        with pytest.raises(TypeError, match="branch"):
            bool(start > 1)
        return repeat_while(lambda n, _: n > 1, step, start[0], start.like(0))

    run = compiled(steps, int)
    assert [run([n])[1] for n in (1, 6, 27)] == [0, 8, 111]


@pytest.mark.parametrize(("normalize", "trim"), list(itertools.product([True, False], repeat=2)))
def test_the_level_is_set_to_the_bit(normalize, trim):
    settings = AudioConfig(normalize, trim, "silero")
    run = compiled(lambda x: [level_graph.prepare(x, settings)])
    short = [talk(0)[:size] for size in (1, 2, 399, 400, 401, 4001)]
    for samples in [*map(talk, range(8)), *short, np.zeros(500, "f")]:
        np.testing.assert_array_equal(run(samples)[0], level.prepare(samples, settings))


def test_the_convolution_is_soxrs_resampling():
    run = compiled(lambda x: [detector_graph.stretched(x)])
    for size in 512, 513, 514, 20_000:
        noise = np.random.default_rng(size).standard_normal(size, "f")
        expected = soxr.resample(noise, RATE_HZ * detector.SLOWED, RATE_HZ)
        np.testing.assert_allclose(run(noise)[0], expected, atol=1e-5)


def test_the_detector_finds_the_same_phrases_also_in_its_second_pass():
    run = compiled(lambda x: [detector_graph.probabilities(x), *detector_graph.phrases(x)])
    noise = np.random.default_rng(0).standard_normal(RATE_HZ, "f")
    seconds = 0
    for samples in [*map(talk, range(8)), noise, noise[:1], noise[:600], talk(0) * 1e-5]:
        found, *phrases = run(samples)
        expected = detector._probabilities(samples)
        np.testing.assert_allclose(found, expected, atol=2e-3)
        assert pairs(*phrases) == detector.phrases(samples)
        seconds += not np.array_equal(expected, detector._listen(samples)[0])
    assert 1 < seconds < 12


def test_the_same_knocks_and_pauses_are_cut_out(monkeypatch):
    run = compiled(lambda x, *phrases: speech_graph.spoken_spans(x, Spans(*phrases)), "f", int, int)
    cases = [(samples, detector.phrases(samples)) for samples in map(talk, range(12))]
    found = [pairs(*run(samples, *np.array(phrases).T.copy())) for samples, phrases in cases]
    assert found == [speech.spoken_spans(*case) for case in cases]
    monkeypatch.setattr(speech, "_remove_knocks", lambda *_: None)
    assert found != [speech.spoken_spans(*case) for case in cases]


@pytest.mark.parametrize("trimmed", [True, False])
def test_a_long_recording_has_the_same_passages_and_parts(trimmed):
    def rows(passage):
        last = passage.utterance(passage.phrases.take(slice(-1, None)), trimmed)
        parts = passage.cut_up(RATE_HZ // 2)
        return concat(passage.samples.length, *parts, last.length).astype(float)

    samples, expected = np.concatenate([talk(1, 16), np.zeros(40 * RATE_HZ, "f"), talk(2)]), []
    for passage in (every := list(passages.passages([samples]))):
        best = functools.partial(passages.quietest, passage.samples)
        parts = [s for p in passage.phrases for s in passages.cut_up(p, RATE_HZ // 2, best)]
        last = passage.utterance(passage.phrases[-1:], trimmed)
        expected += [len(passage.samples), *np.transpose(parts).ravel(), len(last)]
    assert len(every) > 1
    assert (
        compiled(lambda x: [passages_graph.over_passages(x, rows)])(samples)[0].tolist() == expected
    )


def test_the_energy_detector_agrees():
    run, time = compiled(lambda x: [rises_graph.has_speech(x)]), np.arange(RATE_HZ) / RATE_HZ
    noise = np.random.default_rng(0).standard_normal(RATE_HZ, "f")
    swelling = [noise * (1 + depth * np.sin(20 * time)) for depth in np.linspace(0, 0.9, 20)]
    beeps = np.sin(3000 * time) * np.sin(20 * time) ** 2
    cases = [*map(talk, range(3)), *swelling, beeps, noise[:1], noise[:1500], 0 * noise]
    expected = [rises.has_speech(samples.astype("f")) for samples in cases]
    assert [bool(run(samples)[0]) for samples in cases] == expected
    assert 5 < sum(expected) < 20


@pytest.mark.parametrize("usual_s", [1, 2.5, 6])
def test_any_phrases_and_verdicts_are_divided_and_pooled_alike(usual_s):
    random, divider = np.random.default_rng(0), Divider(usual_s)
    table = random.dirichlet(np.full(5, 0.6), (2, 97))

    def graph(samples, starts, ends):
        def judge(own):
            key = (own.starts[0] + own.ends[-1]) % 97
            parts = (samples.like(each, float)[key] for each in table)
            return VerdictTensors(*parts, concat((key < 50).astype(float)))

        passage = passages_graph.Passage(samples, Spans(starts, ends))
        rows = stretches_graph.divided(passage, divider, judge, 5)
        return [rows, *stretches_graph.summary(rows, 5)]

    def judge(own):
        return Verdict(table[0, key := (own[0][0] + own[-1][1]) % 97], key, table[1, key])

    run, samples = compiled(graph, "f", int, int), np.zeros(1, "f")
    for _ in range(150):
        edges = np.cumsum(RATE_HZ * random.uniform(0.2, 1.9, 2 * random.integers(1, 9)) ** 2)
        phrases = edges.astype(int).reshape(-1, 2)
        stretches = divider.stretches(passages.Passage(0, samples, phrases.tolist()), judge)
        expected = summary(
            [
                Segment(
                    dict(enumerate(v.probabilities)), p[0][0], p[-1][1], familiar=v.novelty < 50
                )
                for p, v in stretches
            ]
        )
        rows, probabilities, familiar = run(samples, *phrases.T.copy())
        assert rows[:, -1].tolist() == [p[-1][1] - p[0][0] for p, _ in stretches]
        assert probabilities == pytest.approx(list(expected.probabilities.values()), abs=1e-6)
        assert familiar == expected.familiar
