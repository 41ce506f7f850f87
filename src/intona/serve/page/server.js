// The requests. A failure is a Refusal, in words for the user.

const UNREACHABLE =
  "The server does not answer. Check that intona serve is running, and try again.";
const BROKEN_OFF = "The analysis broke off. See the terminal of intona serve, and try again.";

export class Refusal extends Error {
  /** `question` is {fault, channels} where a channel has to be chosen. */
  constructor(message, question = null) {
    super(message);
    this.question = question;
  }
}

async function explaining(message, promise) {
  try {
    return await promise;
  } catch {
    throw new Refusal(message);
  }
}

export function fetchModel(signal) {
  return explaining(
    UNREACHABLE,
    fetch("model", { signal }).then((response) => response.json()),
  );
}

async function post(path, body) {
  const sending = fetch(path, { method: "POST", body }).then((response) => response.json());
  const answer = await explaining(UNREACHABLE, sending);
  if (answer.error) throw new Refusal(answer.error);
  return answer;
}

export const startStream = async (gender) =>
  (await post(`live?${new URLSearchParams({ gender })}`)).stream;

/** The stretches that this piece of a recording ends. An empty piece ends the stream. */
export const sendPiece = async (stream, piece) => (await post(`live/${stream}`, piece)).timeline;

/** The last line of a reply. Those before it tell the progress. */
async function lastLine(response, onProgress) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let line = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const [rest, ...begun] = read.value.split("\n");
    line += rest;
    for (const next of begun) {
      const fields = JSON.parse(line);
      if (!("done_s" in fields)) return fields;
      onProgress(fields);
      line = next;
    }
  }
  return JSON.parse(line); // A refusal has no line end.
}

function wav(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Blob([bytes], { type: "audio/wav" });
}

/** The answer, with `audio` as a Blob of what the model heard. Aborting stops the server too. */
export async function predict({ file, name, gender, channel }, signal, onProgress) {
  // Read first, so that a fault of the file is not taken for one of the server.
  const unreadable = `${name} cannot be read. If it was moved or changed, choose it again.`;
  const body = new Blob([await explaining(unreadable, file.arrayBuffer())]);
  const query = new URLSearchParams({ name, gender, channel, progress: 1, audio: 1 });
  const sending = fetch(`predict?${query}`, { method: "POST", body, signal });
  const response = await explaining(UNREACHABLE, sending);
  const answer = await explaining(BROKEN_OFF, lastLine(response, onProgress));
  if (answer.error) throw new Refusal(answer.error, answer.channels ? answer : null);
  return { ...answer, audio: wav(answer.audio) };
}
