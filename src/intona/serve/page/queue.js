// The recordings on the page, analysed one at a time in the order they came.
//
// An item is waiting, then running, and ends as done, failed, cancelled, or asking for a channel.
// It keeps its file throughout, so that it can be sent again.

import { chosenGender, model, refreshModel, uploadLimit } from "./model.js";
import { Refusal, predict } from "./server.js";

export const items = [];
/** Fires "change" with the item that was added, removed or altered as its `detail`. */
export const queueEvents = new EventTarget();
let running = null; // The AbortController of the analysis under way.

export const isPending = ({ state }) => state === "waiting" || state === "running";
export const canRetry = ({ state }) => state === "failed" || state === "cancelled";

function update(item, changes = {}) {
  Object.assign(item, changes);
  queueEvents.dispatchEvent(new CustomEvent("change", { detail: item }));
}

async function analyse(item, signal) {
  await refreshModel(signal);
  if (item.file.size > model.max_upload_bytes) {
    const fix = "Shorten it, or export it as FLAC or MP3.";
    throw new Refusal(`${item.name} is over the limit of ${uploadLimit()}. ${fix}`);
  }
  item.gender = model.needs_gender ? item.gender || chosenGender() : "";
  if (model.needs_gender && !item.gender) {
    throw new Refusal(
      "This model needs the speaker's gender. Choose it under Speaker, and try again.",
    );
  }
  const answer = await predict(item, signal, (progress) => {
    if (!signal.aborted) update(item, { progress });
  });
  if (answer.bundle !== model.bundle) await refreshModel(signal);
  return { state: "done", answer, model };
}

function refused({ question, message }) {
  return question
    ? { state: "asking", question, channel: "" }
    : { state: "failed", error: message };
}

async function runNext() {
  const item = items.find(({ state }) => state === "waiting");
  if (running || !item) return;
  const { signal } = (running = new AbortController());
  update(item, { state: "running", progress: null });
  const ending = await analyse(item, signal).catch(refused);
  running = null;
  if (!signal.aborted) update(item, ending);
  runNext();
}

export function submit(item, changes = {}) {
  update(item, { state: "waiting", error: "", ...changes });
  runNext();
}

/** `recorded` marks a file that exists nowhere but on this page. */
export function add({ file, name, recorded = false, channel = "", question = null }) {
  const item = { file, name, recorded, channel, question, gender: chosenGender() };
  items.push(item);
  submit(item);
  return item;
}

/** The item for one channel of a file. Each channel that is tried keeps its own result. */
export function withChannel(item, channel) {
  if (item.state === "asking") submit(item, { channel });
  if (item.channel === channel) return item;
  const tried = items.find((other) => other.file === item.file && other.channel === channel);
  return tried ?? add({ ...item, channel });
}

export function cancel(item) {
  if (item.state === "running") running.abort();
  if (isPending(item)) update(item, { state: "cancelled" });
}

export function remove(item) {
  cancel(item);
  items.splice(items.indexOf(item), 1);
  update(item, { state: "removed" });
}
