// The stretches of a recording under way. The server hears the very bytes that are saved.

import { element, make, setText } from "./dom.js";
import { chosenGender, model } from "./model.js";
import { sendPiece, startStream } from "./server.js";
import { stretchWords, verdict } from "./words.js";

const MOST_PIECE_BYTES = 2 ** 19;
const NO_GENDER = "To see answers while you record, first choose the gender under Speaker.";
const BROKEN = "No answers can be shown for now. The recording goes on, and is kept.";

function show(stretch) {
  const list = element("heard");
  const times = make("span", { className: "muted" }, stretchWords(stretch));
  list.append(make("li", {}, times, " ", make("bdi", {}, verdict(stretch))));
  list.scrollTop = list.scrollHeight;
}

/** Give `hear` each piece of the recording in turn, and call `end` after the last. */
export function listen() {
  let waiting = new Blob();
  let ended = false;
  let wake = () => {};
  const say = (text) => ended || setText(element("hearing"), text);

  async function send() {
    if (model.needs_gender && !chosenGender()) return say(NO_GENDER);
    const stream = await startStream(chosenGender());
    while (!ended) {
      const piece = waiting.slice(0, MOST_PIECE_BYTES);
      waiting = waiting.slice(piece.size);
      if (!piece.size) await new Promise((resolve) => (wake = resolve));
      else for (const stretch of await sendPiece(stream, piece)) if (!ended) show(stretch);
    }
    await sendPiece(stream, new Blob());
  }

  element("heard").replaceChildren();
  say("Each stretch of speech appears here when you pause.");
  send().catch(() => say(BROKEN));
  return {
    hear(piece) {
      waiting = new Blob([waiting, piece]);
      wake();
    },
    end() {
      ended = true;
      wake();
    },
  };
}
