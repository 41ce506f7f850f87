"""An utterance's speech alone: without the sounds around it, and with its pauses shortened."""

from intona.audio import speech
from intona.audio.level import SMOOTHING, SPEECH_RANGE_DB
from intona.audio.speech import PAUSE, REACH
from intona.inference.export.level_graph import loud_span, under
from intona.inference.export.spans_graph import Spans, no_spans, runs, sliding_energy, sliding_sum
from intona.inference.export.tensors import Tensor, branch, concat, repeat


def _energy(samples: Tensor) -> Tensor:
    sums, width = sliding_sum(samples.astype(float)), samples.length.at_most(SMOOTHING)
    return (sliding_energy(samples) - sums * sums / width.astype(float)).at_least(0)


def _without_knocks(energy: Tensor, phrases: Spans) -> Tensor:
    syllable = energy[:: speech.STEP].windows(REACH, REACH).largest(REACH + 1).min(1).max()
    sounds = runs(energy >= under(syllable, SPEECH_RANGE_DB))
    short = sounds.take(sounds.ends - sounds.starts <= speech.LONGEST_KNOCK)

    def without(number: Tensor, silenced: Tensor, *knocks: Tensor) -> list[Tensor]:
        (start, end), sound = short.take(number), short.part(number, energy)
        most = sound.max()
        beside = ~((phrases.starts < end + SMOOTHING) & (start < phrases.ends)).any()
        brief = (sound > most / speech.KNOCK_EDGE).count() < speech.KNOCK
        knock = (
            (most >= syllable / speech.FAINT) & brief & (beside | (most > speech.LOUD * syllable))
        )
        knock &= sounding - silenced > sound.length
        return branch(
            knock,
            lambda: [silenced + sound.length, *map(concat, knocks, (start, end), strict=True)],
            silenced,
            *knocks,
        )

    sounding, count = (energy > 0).count(), (sounds.starts.length > 1).pick(short.starts.length, 0)
    _, starts, ends = repeat(count, without, count.like(0), *no_spans(energy))

    def silence(number: Tensor, left: Tensor) -> list[Tensor]:
        start, end = starts[number], ends[number]
        return [concat(left[:start].pad(0, end - start), left[end:])]

    return repeat(starts.length, silence, energy)[0]


def spoken_spans(samples: Tensor, phrases: Spans) -> Spans:
    pieces = phrases.widened(speech.MARGIN, samples.length)

    def measure(number: Tensor, energies: Tensor, bounds: Tensor) -> list[Tensor]:
        start = pieces.starts[number]
        own = Spans(phrases.starts - start, phrases.ends - start)
        energies = concat(energies, _without_knocks(_energy(pieces.part(number, samples)), own))
        return [energies, concat(bounds, energies.length)]

    count = pieces.starts.length
    energies, bounds = repeat(count, measure, samples.like([], float), count.like([0]))
    peak = energies.max()

    def add_loud(number: Tensor, starts: Tensor, ends: Tensor) -> list[Tensor]:
        energy = energies[bounds[number] : bounds[number + 1]]
        span = loud_span(energy, peak)
        own, first = runs(energy[span] >= under(peak, SPEECH_RANGE_DB)), pieces.starts[number]
        first += span.start
        return [concat(starts, own.starts + first), concat(ends, own.ends + first + SMOOTHING)]

    loud = Spans(*repeat(count, add_loud, *no_spans(samples)))
    spans, inset = loud.widened(PAUSE // 2, samples.length + PAUSE), PAUSE // 2 + SMOOTHING
    starts = concat(loud.starts[0], spans.starts[1:] + inset)
    ends = concat(spans.ends[:-1] - inset, loud.ends[-1])
    return Spans(starts, ends).take(starts < ends)
