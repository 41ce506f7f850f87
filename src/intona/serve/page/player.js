// The audio player, which can also play one stretch and stop.

import { element } from "./dom.js";

export const SEEK_ERROR_S = 0.005; // A browser rounds the time that it seeks to.

const audio = element("player");
let loaded = null;
let stretch = null; // {startS, endS}, while playing is to stop at its end.
let listener = () => {};
let frame = 0;

/** Null hides the player. */
export function load(blob) {
  audio.hidden = !blob;
  if (blob === loaded) return;
  loaded = blob;
  stretch = null;
  URL.revokeObjectURL(audio.src);
  if (blob) audio.src = URL.createObjectURL(blob);
  else audio.removeAttribute("src");
  audio.load();
}

export function play(startS, endS = Infinity) {
  stretch = { startS, endS };
  audio.currentTime = startS;
  audio.play().catch((error) => {
    if (error.name !== "AbortError") throw error; // A pause may come before the first sound.
  });
}

export const pause = () => audio.pause();

/** `callback` is told the position in seconds, and whether sound is playing. */
export function follow(callback) {
  listener = callback;
  tick();
}

function tick() {
  if (stretch && !audio.seeking && audio.currentTime >= stretch.endS) {
    stretch = null;
    audio.pause();
  }
  listener(audio.currentTime, !audio.paused);
  cancelAnimationFrame(frame);
  if (!audio.paused) frame = requestAnimationFrame(tick); // timeupdate alone is too coarse.
}

for (const type of ["play", "pause", "timeupdate", "emptied"]) audio.addEventListener(type, tick);
audio.addEventListener("seeking", () => {
  const byUser = stretch && Math.abs(audio.currentTime - stretch.startS) > SEEK_ERROR_S;
  if (byUser) stretch = null;
});
