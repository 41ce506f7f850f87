// The selected recording in full: its state, and its answer once there is one.

import { bar, element, make, setAvailable, setText } from "./dom.js";
import { isOutdated } from "./model.js";
import { load } from "./player.js";
import { isPending } from "./queue.js";
import { showTimeline } from "./timeline.js";
import {
  UNFAMILIAR,
  channelChoices,
  clock,
  modelName,
  outcome,
  percentages,
  position,
  scaleEnds,
  title,
} from "./words.js";

const OUTDATED = "This answer is from an earlier model. Analyse again to ask the current one.";

let drawn = null; // The answer on show. Drawing it again would take the focus from its buttons.

function showScale({ shown, predicted }, model) {
  element("scale").hidden = !shown;
  if (!shown) return;
  const [low, high] = scaleEnds(model.rating);
  const width = `${100 * position(predicted, model.rating)}%`;
  const track = make("div", { className: "track" }, bar(model, model.rating.name, { width }));
  element("scale").replaceChildren(`lowest ${low}`, track, `highest ${high}`);
}

function showAnswer({ answer, model: answering }) {
  const said = answer.shown ?? answer.predicted;
  setText(element("predicted"), answer.speech ? said : "No speech found");
  showScale(answer, answering);
  const rows = percentages(answer.probabilities).map(([label, percent]) =>
    make(
      "tr",
      { className: label === answer.predicted ? "best" : "" },
      make("th", { scope: "row" }, label),
      make(
        "td",
        {},
        make("div", { className: "track" }, bar(answering, label, { width: `${percent}%` })),
      ),
      make("td", {}, `${percent}%`),
    ),
  );
  element("probabilities").replaceChildren(...rows);
  showTimeline(answer, answering);
}

// The buttons stay beside the answer, so that each voice can be tried in turn.
function showChannels({ question, channel }) {
  element("channels").hidden = !question;
  if (!question) return;
  setText(element("question"), `${question.fault} Which do you mean?`);
  const [group, choices] = [element("choices"), channelChoices(question.channels)];
  if (group.children.length !== choices.length) {
    group.replaceChildren(...choices.map(([value, name]) => make("button", { value }, name)));
  }
  for (const button of group.children)
    button.setAttribute("aria-pressed", button.value === channel);
}

function showProgress(item) {
  const progress = element("progress");
  progress.hidden = !isPending(item);
  if (item.state === "running" && item.progress) {
    progress.value = item.progress.done_s / item.progress.duration_s;
  } else {
    progress.removeAttribute("value");
  }
}

function basis({ answer: { duration_s, averaged }, model: answering }) {
  const mean = averaged ? ", mean over its speech" : "";
  return `Length ${clock(duration_s)}${mean}. Model: ${modelName(answering)}.`;
}

export function showResult(item) {
  const { answer } = item;
  setText(element("name"), title(item));
  setText(element("basis"), answer ? basis(item) : outcome(item));
  setText(element("error"), item.error);
  setText(element("earlier"), isOutdated(item) ? OUTDATED : "");
  setText(element("unfamiliar"), answer?.familiar === false ? UNFAMILIAR : "");
  // One button for all three, so that it keeps the focus as the state changes.
  setText(element("action"), isPending(item) ? "Cancel" : answer ? "Analyse again" : "Try again");
  setAvailable(element("action"), item.state !== "asking");
  element("keep").hidden = !item.recorded;
  element("summary").hidden = !answer;
  element("figures").hidden = !answer?.timeline.length;
  showProgress(item);
  showChannels(item);
  load(answer?.audio ?? (item.recorded ? item.file : null));
  if (answer && answer !== drawn) showAnswer(item);
  drawn = answer;
}
