"""Files as recorders, pipes and `cat` leave them."""

import io
import struct

import av
import numpy as np
import pytest
import soundfile
from encoded import encode

from intona.audio.loading import RATE_HZ, AudioError, load_audio, load_clip, stream_audio


def tone(pitch_hz, rate_hz, seconds=2):
    return 0.4 * np.sin(2 * np.pi * pitch_hz * np.arange(seconds * rate_hz) / rate_hz)


def pitch_of(samples):
    return round(np.abs(np.fft.rfft(samples)).argmax() * RATE_HZ / len(samples))


def sound(samples, rate_hz, kind="OGG", subtype=None):
    soundfile.write(data := io.BytesIO(), samples, rate_hz, subtype, format=kind)
    return data.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(*parts):
        (tmp_path / "file").write_bytes(b"".join(parts))
        return tmp_path / "file"

    return save


def test_chained_ogg_is_read_whole_whatever_its_rates_and_channels(saved):
    links = [
        sound(tone(200, 44_100), 44_100),
        sound(np.c_[tone(300, 48_000), tone(300, 48_000)], 48_000, subtype="OPUS"),
        encode(io.BytesIO(), "flac", tone(400, 8000), rate_hz=8000, format="ogg").getvalue(),
    ]
    path = saved(*links, links[0])
    clip = load_clip(path)
    assert (len(clip.samples), clip.channels) == (8 * RATE_HZ, 2)
    assert list(map(pitch_of, stream_audio(path, 2))) == [200, 300, 400, 200]
    assert list(map(pitch_of, np.split(load_audio(path, 3, 5), 2))) == [300, 400]
    with pytest.raises(AudioError, match="past the file's end"):
        load_audio(path, 7, 9)
    with pytest.raises(AudioError, match="truncated"):
        load_audio(saved(*links, links[0][:-9]))


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_ogg_needs_no_flag_on_its_last_page(saved, subtype):
    data = bytearray(sound(tone(200, 16_000), 16_000, subtype=subtype))
    page, crc = data.rfind(b"OggS"), 0
    data[page + 5], data[page + 22 : page + 26] = 0, bytes(4)
    for byte in data[page:]:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1) ^ (0x104C11DB7 if crc >> 31 else 0)
    data[page + 22 : page + 26] = struct.pack("<I", crc)
    assert len(load_audio(saved(data))) == pytest.approx(2 * RATE_HZ, abs=400)
    assert pitch_of(load_audio(saved(data), 0.75, 1.75)) == 200


def test_ogg_may_end_in_a_tag(saved):
    path = saved(sound(tone(200, 16_000), 16_000), b"TAG".ljust(128))
    assert len(load_audio(path)) == 2 * RATE_HZ


@pytest.mark.parametrize("second", [(48_000, 1), (22_050, 2)])
def test_joined_mp3_files_are_read_whole(saved, second):
    parts = []
    for pitch_hz, (rate_hz, channels) in (200, (48_000, 1)), (300, second):
        samples = np.tile(tone(pitch_hz, rate_hz), (channels, 1)).T.squeeze()
        parts.append(encode(io.BytesIO(), "libmp3lame", samples, rate_hz=rate_hz, format="mp3"))
    path = saved(*(part.getvalue() for part in parts))
    assert len(load_audio(path)) == pytest.approx(4 * RATE_HZ, abs=2400)
    assert [pitch_of(load_audio(path, start, start + 1)) for start in (0.75, 2.75)] == [200, 300]


def test_a_wav_whose_recorder_never_wrote_its_size(saved):
    data = sound(tone(200, 16_000), 16_000, "WAV")
    expected = load_audio(saved(data))
    path = saved(data[:4], struct.pack("<I", 36), data[8:40], bytes(4), data[44:])
    np.testing.assert_array_equal(load_audio(path), expected)
    np.testing.assert_array_equal(load_audio(path, 1, 2), expected[RATE_HZ:])


@pytest.mark.parametrize(
    ("kind", "codec"),
    [("flac", "flac"), ("asf", "wmav2"), ("avi", "pcm_s16le"), ("caf", "pcm_s16le")],
)
def test_a_file_written_to_a_pipe_is_whole(saved, kind, codec):
    class Pipe(list):
        write = list.append

    path = saved(*encode(Pipe(), codec, tone(200, 48_000, 8), format=kind))
    assert len(load_audio(path)) == pytest.approx(8 * RATE_HZ, abs=800)
    assert pitch_of(load_audio(path, 5, 6)) == 200


def test_tags_need_not_be_utf8(tmp_path):
    with av.open(path := tmp_path / "a.mka", "w", format="matroska") as container:
        container.metadata["title"] = "cafe"
        stream = container.add_stream("flac", 16_000, layout="mono")
        stream.metadata["comment"] = "cafe"
        frame = av.AudioFrame.from_ndarray(np.ones((1, 16_000), "h"), format="s16", layout="mono")
        frame.sample_rate, frame.pts = 16_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    data = path.read_bytes()
    assert data.count(b"cafe") == 2
    path.write_bytes(data.replace(b"cafe", "café".encode("latin-1")))
    assert len(load_audio(path)) == 16_000


def test_amr(saved):
    frame = b"\x3c" + bytes(range(31))  # 20 ms at 12.2 kbit/s.
    clip = load_clip(saved(b"#!AMR\n", 100 * frame))
    assert (len(clip.samples), clip.rate_hz) == (2 * RATE_HZ, 8000)


def test_a_segment_of_a_wav_that_cannot_seek(saved):
    path = saved(sound(np.r_[tone(200, 8000), tone(300, 8000)], 8000, "WAV", "GSM610"))
    assert pitch_of(load_audio(path, 2.5, 3.5)) == 300


@pytest.mark.parametrize("kind", ["mp4", "mov", "matroska", "avi", "asf", "mpegts"])
def test_a_picture_may_outlast_the_sound(saved, kind):
    data = encode(io.BytesIO(), "aac", tone(200, 48_000), picture_s=5, format=kind).getvalue()
    assert len(load_audio(saved(data))) == pytest.approx(2 * RATE_HZ, abs=800)
    assert pitch_of(load_audio(saved(data), 0.75, 1.75)) == 200
    with pytest.raises(AudioError, match="past the file's end"):
        load_audio(saved(data), 3, 4)


def test_a_video_without_sound_says_so(saved):
    with pytest.raises(AudioError, match="no audio track"):
        load_audio(saved(encode(io.BytesIO(), "", picture_s=1, format="mp4").getvalue()))
