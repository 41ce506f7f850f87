"""frame35 against openSMILE's IS09 low-level descriptors, on decoded EmoDB and one core."""

import opensmile

from benchmarks.harness import best_time, emodb_folder, finish
from intona.audio.loading import load_audio
from intona.features import frame35
from intona.runtime.arrays import RATE_HZ
from intona.runtime.workers import one_thread
from intona.settings import load_config


def main():
    clips = [load_audio(path) for path in sorted(emodb_folder().rglob("*.wav"))[::2]]
    audio_s = sum(map(len, clips)) / RATE_HZ
    settings = load_config().frames
    smile = opensmile.Smile(opensmile.FeatureSet.IS09, opensmile.FeatureLevel.LowLevelDescriptors)
    with one_thread():
        ours = best_time(lambda: [frame35.extract(clip, settings) for clip in clips])
        theirs = best_time(lambda: [smile(clip, RATE_HZ) for clip in clips])
    print(f"openSMILE IS09  {audio_s / theirs:6.0f}x real time")
    print(f"Intona frame35  {audio_s / ours:6.0f}x real time")
    finish(theirs / ours, "openSMILE")


if __name__ == "__main__":
    main()
