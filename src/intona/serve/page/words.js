// Times, numbers and the state of a recording, as the page words them.

export const UNFAMILIAR =
  "This recording is unlike what the model was trained on, so the answer is a guess.";

/** m:ss, as a player counts. */
export function clock(seconds) {
  const whole = Math.floor(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export const stretchWords = ({ start, end }) => `${clock(start)} to ${clock(end)}`;

export const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

/** [label, whole percent], likeliest first. The largest remainders round up, to a sum of 100. */
export function percentages(probabilities) {
  const shares = Object.entries(probabilities)
    .sort((a, b) => b[1] - a[1])
    .map(([label, p]) => ({ label, whole: Math.floor(100 * p), remainder: (100 * p) % 1 }));
  const missing = shares.reduce((left, share) => left - share.whole, 100);
  const byRemainder = [...shares].sort((a, b) => b.remainder - a.remainder);
  for (const share of byRemainder.slice(0, missing)) share.whole += 1;
  return shares.map(({ label, whole }) => [label, whole]);
}

/** Where a value lies between the lowest and the highest rating, from 0 to 1. */
export const position = (value, { low, high }) => (value - low) / (high - low);

export const scaleEnds = ({ low, high }) => [low, high].map((end) => `${+end.toPrecision(3)}`);

/** The answer for a recording or for a stretch. Only a rating has `shown`. */
export function verdict({ predicted, probabilities, familiar, shown }) {
  const percent = new Map(percentages(probabilities)).get(predicted);
  if (!shown && percent === undefined) return "No speech found";
  return `${shown ?? `${predicted} ${percent}%`}${familiar === false ? " (guess)" : ""}`;
}

/** [value for the server, name] of each way to hear a file with so many channels. */
export function channelChoices(count) {
  const name = (index) => (count === 2 ? ["Left", "Right"][index] : `Channel ${index + 1}`);
  const single = Array.from({ length: count }, (_, index) => [String(index + 1), name(index)]);
  return [...single, ["mix", "Mix"]];
}

export function title({ name, channel, question, gender }) {
  const heard = channel && new Map(channelChoices(question.channels)).get(channel).toLowerCase();
  const details = [heard, gender].filter(Boolean).join(", ");
  return details ? `${name} (${details})` : name;
}

export function outcome({ state, answer, progress }) {
  if (state === "done") return verdict(answer);
  if (state === "running" && progress) {
    return `Analysing, ${clock(progress.done_s)} of ${clock(progress.duration_s)}`;
  }
  return {
    waiting: "Waiting",
    running: "Analysing",
    asking: "Needs a choice of channel",
    failed: "Not analysed",
    cancelled: "Cancelled",
  }[state];
}

/** What a screen reader says when a recording's state has changed. */
export function news(item) {
  const caution = item.answer?.familiar === false ? `. ${UNFAMILIAR}` : "";
  return `${title(item)}: ${item.error || outcome(item)}${caution}`;
}

export function modelName({ name, model, marks }) {
  const words = [...(model === name ? [] : [model]), ...marks];
  return words.length ? `${name} (${words.join(", ")})` : name;
}
