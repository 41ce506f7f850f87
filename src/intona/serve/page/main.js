// Joins the controls, the queue and the views.

import { resultsCsv } from "./csv.js";
import { download, element, setText } from "./dom.js";
import { readDrop } from "./dropped.js";
import { checkRow, showRow } from "./list.js";
import { chosenGender, model, modelEvents, refreshModel } from "./model.js";
import { load, pause } from "./player.js";
import * as queue from "./queue.js";
import { explain, isRecording, record, stopRecording } from "./recorder.js";
import { showResult } from "./result.js";
import { modelName, news, title } from "./words.js";

const kept = new WeakSet(); // The recorded files that the user has saved.
let selected = null;
let microphoneBusy = false;

const announce = (text) => setText(element("status"), text); // To a screen reader alone.
const notify = (text) => setText(element("notice"), text);

function select(item) {
  selected = item;
  checkRow(item);
  showResult(item);
}

function show(item) {
  showRow(item, select);
  if (item === selected) showResult(item);
}

function addAll(recordings, notes = []) {
  notify(notes.join("\n"));
  const [first] = recordings.map(queue.add);
  if (first) select(first);
}

async function toggleRecording() {
  if (microphoneBusy) return stopRecording(); // Which does nothing while permission is asked.
  microphoneBusy = true;
  pause();
  notify("");
  try {
    const onStart = () => announce("Recording. Say a sentence, then press Stop.");
    const file = await record(model.max_duration_s, onStart);
    addAll([{ file, name: file.name, recorded: true }]);
  } catch (error) {
    notify(explain(error));
  }
  microphoneBusy = false;
}

function removeSelected() {
  const [item, index] = [selected, queue.items.indexOf(selected)];
  selected = null;
  queue.remove(item);
  announce(`Removed ${title(item)}.`);
  if (queue.items.length) return select(queue.items[index] ?? queue.items.at(-1));
  load(null);
  element("choose").focus();
}

queue.queueEvents.addEventListener("change", ({ detail: item }) => {
  show(item);
  const isNews = item.state !== "waiting" && !(item.state === "running" && item.progress);
  if (isNews) announce(news(item));
});
modelEvents.addEventListener("change", () => {
  notify(`The server now runs another model: ${modelName(model)}.`);
  queue.items.forEach(show);
});

element("record").onclick = toggleRecording;
element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  addAll([...target.files].map((file) => ({ file, name: file.name })));
  target.value = ""; // So that the same file can be chosen again.
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = async (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const { recordings, notes } = await readDrop(event.dataTransfer, model.suffixes);
  addAll(recordings, notes);
};

element("save").onclick = () =>
  download(new Blob([resultsCsv(queue.items)], { type: "text/csv" }), "intona-results.csv");
element("cancel-all").onclick = () => queue.items.forEach(queue.cancel);
element("retry-all").onclick = () =>
  queue.items.filter(queue.canRetry).forEach((item) => queue.submit(item));

element("action").onclick = () => {
  if (queue.isPending(selected)) queue.cancel(selected);
  else if (selected.answer) select(queue.add(selected));
  else if (queue.canRetry(selected)) queue.submit(selected, { gender: chosenGender() });
};
element("keep").onclick = () => {
  download(selected.file, selected.name);
  kept.add(selected.file);
};
element("remove").onclick = removeSelected;
element("choices").onclick = ({ target }) => {
  if (target.value) select(queue.withChannel(selected, target.value));
};

window.onbeforeunload = (event) => {
  const wouldBeLost = ({ recorded, answer, file }) => recorded && !answer && !kept.has(file);
  if (isRecording() || queue.items.some(wouldBeLost)) event.preventDefault();
};
// The user may be back from restarting the server. If it is down, the next upload says so.
window.onfocus = () => refreshModel().catch(() => {});

refreshModel().catch(({ message }) => notify(message));
