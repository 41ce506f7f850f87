// The list of results. Its rows are radio buttons: one stop for Tab, and the arrows move within.

import { element, make, setAvailable, setText } from "./dom.js";
import { isOutdated } from "./model.js";
import { canRetry, isPending, items } from "./queue.js";
import { counted, outcome, title } from "./words.js";

const rows = new Map();

function addRow(item, select) {
  const radio = make("input", { type: "radio", name: "result", onchange: () => select(item) });
  const [name, state] = ["title", "outcome"].map((className) => make("span", { className }));
  const label = make("label", { className: "row" }, radio, name, " ", state);
  element("list").append(label);
  rows.set(item, { label, radio, name, state });
}

function showTally() {
  const done = items.filter(({ state }) => state === "done").length;
  setText(element("tally"), `${done} of ${counted(items.length, "recording")} analysed`);
  setAvailable(element("cancel-all"), items.some(isPending));
  setAvailable(element("retry-all"), items.some(canRetry));
  element("work").hidden = !items.length;
}

export function showRow(item, select) {
  showTally();
  if (item.state === "removed") {
    rows.get(item).label.remove();
    rows.delete(item);
    return;
  }
  if (!rows.has(item)) addRow(item, select);
  const { label, name, state } = rows.get(item);
  label.dataset.state = item.state;
  setText(name, title(item) + (isOutdated(item) ? ", by an earlier model" : ""));
  setText(state, outcome(item));
}

export function checkRow(item) {
  const { label, radio } = rows.get(item);
  radio.checked = true;
  // Within the list alone: scrollIntoView would also move the page from under the user.
  const [row, list] = [label, element("list")].map((box) => box.getBoundingClientRect());
  element("list").scrollTop +=
    Math.min(0, row.top - list.top) || Math.max(0, row.bottom - list.bottom);
}
