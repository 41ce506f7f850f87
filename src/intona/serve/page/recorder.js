// The microphone, with a timer and a level meter.

import { element, setText } from "./dom.js";
import { listen } from "./live.js";
import { clock } from "./words.js";

const SUFFIXES = { "audio/webm": "webm", "audio/ogg": "ogg", "audio/mp4": "m4a" };
// The browser's own processing would flatten the loudness and timbre that the model reads.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const MARGIN_S = 2; // Stopping takes a moment, and the server refuses what is over its limit.
const METER_MS = 80;
const PIECE_MS = 50; // The recorder hands over what it has this often, so that answers come soon.
const FAULTS = {
  NotAllowedError:
    "The microphone is blocked. Allow it in the browser's address bar, or choose a file.",
  NotFoundError: "No microphone was found. Connect one, or choose a file.",
};

let recorder = null;
let takes = 0;

export const isRecording = () => recorder !== null;
export const stopRecording = () => recorder?.stop();
export const explain = ({ name, message }) =>
  FAULTS[name] ?? `The microphone cannot be used (${message}). Try again, or choose a file.`;

function showRecording(on) {
  setText(element("record"), on ? "Stop" : "Record");
  element("record").classList.toggle("recording", on);
  element("live").hidden = !on;
}

/** Shows the time and the peak level in dB, and stops at `limitS`. Returns how to end this. */
function monitor(stream, limitS) {
  const context = new AudioContext();
  context.resume().catch(() => {}); // It may start suspended, and be closed before it resumes.
  const analyser = new AnalyserNode(context, { fftSize: 4096 });
  context.createMediaStreamSource(stream).connect(analyser);
  const samples = new Float32Array(analyser.fftSize);
  const startMs = performance.now();
  function update() {
    const elapsedS = (performance.now() - startMs) / 1000;
    analyser.getFloatTimeDomainData(samples);
    const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 1e-6);
    element("level").value = 20 * Math.log10(peak);
    setText(element("timer"), `${clock(elapsedS)} of ${clock(limitS)}`);
    if (elapsedS >= limitS - MARGIN_S) stopRecording();
  }
  update();
  const interval = setInterval(update, METER_MS);
  return () => {
    clearInterval(interval);
    context.close();
  };
}

/** The file, once the user stops, the limit is reached or the microphone goes away. */
export async function record(limitS, onStart) {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED });
  const listener = listen();
  let endMonitor = null;
  try {
    const mimeType = Object.keys(SUFFIXES).find((type) => MediaRecorder.isTypeSupported(type));
    const chunks = [];
    recorder = new MediaRecorder(stream, { mimeType, audioBitsPerSecond: 128_000 });
    recorder.ondataavailable = ({ data }) => {
      chunks.push(data);
      listener.hear(data);
    };
    recorder.start(PIECE_MS);
    endMonitor = monitor(stream, limitS);
    showRecording(true);
    onStart();
    await new Promise((resolve) => (recorder.onstop = resolve));
    const name = ++takes === 1 ? "recording" : `recording-${takes}`;
    return new File(chunks, `${name}.${SUFFIXES[mimeType]}`, { type: mimeType });
  } finally {
    recorder = null;
    listener.end();
    endMonitor?.();
    for (const track of stream.getTracks()) track.stop();
    showRecording(false);
  }
}
