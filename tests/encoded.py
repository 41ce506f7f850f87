"""Audio and video files for tests, made without an ffmpeg executable."""

import av
import numpy as np
import soundfile
from bundled import demo

from intona.audio.loading import RATE_HZ, load_audio


def encode(target, codec, *tracks, rate_hz=48_000, picture_s=0, **container_settings):
    """Tracks of [samples] or [samples, 2], and a picture of that length."""
    with av.open(target, "w", **container_settings) as container:
        layouts = ["mono" if track.ndim == 1 else "stereo" for track in tracks]
        video = container.add_stream("mpeg4", 10, width=16, height=16) if picture_s else None
        streams = [container.add_stream(codec, rate_hz, layout=layout) for layout in layouts]
        for stream in streams if codec == "wmav2" else ():
            stream.cctx.bit_rate = 128_000
        for stream, samples, layout in zip(streams, tracks, layouts, strict=True):
            planes = np.ascontiguousarray(np.atleast_2d(samples.T), np.float32)
            frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
            frame.sample_rate, frame.pts = rate_hz, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
        if video:
            black = np.zeros((16, 16, 3), np.uint8)
            frames = [av.VideoFrame.from_ndarray(black) for _ in range(10 * picture_s)]
            container.mux([packet for frame in [*frames, None] for packet in video.encode(frame)])
    return target


def two_voices():
    """Sentences of two speakers, in different emotions."""
    first, *others = demo().utterances
    other = next(
        u
        for u in others
        if u.speaker != first.speaker and u.emotion != first.emotion and u.text != first.text
    )
    return [load_audio(demo().file(utterance)) for utterance in (first, other)]


def beside(*channels):
    length = max(map(len, channels))
    return np.stack([np.pad(c, (0, length - len(c))) for c in channels], 1).astype(np.float32)


def after(earlier, later):
    return np.r_[0 * earlier, later]


def call(path):
    """One voice on the left, then another on the right."""
    left, right = two_voices()
    soundfile.write(path, beside(left, after(left, right)), RATE_HZ)
    return path
