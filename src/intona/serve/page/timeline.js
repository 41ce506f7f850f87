// Answers and pitch on the player's time axis, and the same stretches as a list of buttons.

import { bar, element, make, setText } from "./dom.js";
import { SEEK_ERROR_S, follow, pause, play } from "./player.js";
import { clock, position, scaleEnds, stretchWords, verdict } from "./words.js";

const TICK_STEPS_S = [1, 2, 5, 10, 15, 30, 60];
const MOST_TICKS = 5;
const CLICK_SLACK_PX = 3; // In a long recording, a stretch may be a pixel wide.

const share = (seconds, { duration_s }) => `${(100 * seconds) / duration_s}%`;

function lane(label, answer, model) {
  const bars = answer.timeline.map(({ start, end, predicted, probabilities, familiar }) => {
    const [left, width] = [share(start, answer), share(end - start, answer)];
    // The lowest rating still needs a bar, to tell it from a pause.
    const height = model.rating
      ? 5 + 90 * position(predicted, model.rating)
      : 90 * probabilities[label];
    const made = bar(model, label, { left, width, height: `${height}%` });
    made.classList.toggle("best", Boolean(model.rating) || label === predicted);
    made.classList.toggle("guess", familiar === false);
    return made;
  });
  return make("div", { className: "lane" }, ...bars);
}

function ticks(answer) {
  const stepS = TICK_STEPS_S.find((step) => step * MOST_TICKS >= answer.duration_s) ?? 60;
  return Array.from({ length: Math.floor(answer.duration_s / stepS) + 1 }, (_, index) => {
    const tick = make("span", {}, clock(index * stepS));
    tick.style.left = share(index * stepS, answer);
    return tick;
  });
}

/** Draws the contour, with gaps where the voice has no pitch. Returns the name of its lane. */
function drawPitch({ pitch: { times_s, f0_hz }, duration_s }) {
  const points = f0_hz.map((hz, i) =>
    hz ? `${f0_hz[i - 1] ? "L" : "M"}${times_s[i]} ${-hz}` : "",
  );
  element("contour").setAttribute("d", points.join(""));
  const voiced = f0_hz.filter(Boolean).sort((a, b) => a - b);
  if (!voiced.length) return "no pitch";
  const [low, high] = [Math.floor(voiced[0]), Math.floor(voiced.at(-1)) + 1];
  element("pitch").setAttribute("viewBox", `0 ${-high} ${duration_s} ${high - low}`);
  return `pitch\n${low}–${high} Hz`;
}

function stretchButton(stretch) {
  const [times, said] = [stretchWords(stretch), verdict(stretch)];
  const button = make(
    "button",
    {},
    make("span", { className: "muted" }, times),
    " ",
    make("bdi", {}, said),
  );
  button.setAttribute("aria-label", `Play ${times}, ${said}`);
  button.onclick = () =>
    button.getAttribute("aria-current") === "true" ? pause() : play(stretch.start, stretch.end);
  return button;
}

/** A click plays the stretch under it, or from there on if it falls in a pause. */
function playAt(clientX, { timeline, duration_s }) {
  const { left, width } = element("timeline").getBoundingClientRect();
  const timeS = ((clientX - left) / width) * duration_s;
  const within = (slackS) =>
    timeline.find(({ start, end }) => start - slackS <= timeS && timeS <= end + slackS);
  const stretch = within(0) ?? within((CLICK_SLACK_PX / width) * duration_s);
  play(stretch?.start ?? timeS, stretch?.end);
}

export function showTimeline(answer, model) {
  const { rating } = model;
  const lanes = rating ? [`${rating.name}\n${scaleEnds(rating).join(" to ")}`] : model.labels;
  setText(element("taller"), rating ? "a higher rating" : "a likelier emotion");
  element("chart").classList.toggle("rating", Boolean(rating));
  const names = [...lanes, drawPitch(answer)].map((name) => make("div", { title: name }, name));
  const buttons = answer.timeline.map(stretchButton);
  element("lane-names").replaceChildren(...names);
  element("lanes").replaceChildren(...lanes.map((label) => lane(label, answer, model)));
  element("axis").replaceChildren(...ticks(answer));
  element("stretches").replaceChildren(...buttons.map((button) => make("li", {}, button)));
  element("stretches").scrollTop = 0;
  element("stripes").hidden = !answer.timeline.some(({ familiar }) => familiar === false);
  element("timeline").onclick = ({ clientX }) => playAt(clientX, answer);
  follow((timeS, playing) => {
    element("playhead").style.left = share(Math.min(timeS, answer.duration_s), answer);
    const current = answer.timeline.findLastIndex(
      ({ start, end }) => start - SEEK_ERROR_S <= timeS && timeS < end,
    );
    buttons.forEach((button, index) =>
      button.setAttribute("aria-current", playing && index === current),
    );
  });
}
