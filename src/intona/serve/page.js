// Labels, names and messages reach the page through textContent alone, so they stay text.
const element = (id) => document.getElementById(id);
const RECORDINGS = { "audio/webm": "webm", "audio/ogg": "ogg", "audio/mp4": "m4a" };
const model = await (await fetch("model")).json();
const limitMiB = model.max_upload_bytes / 2 ** 20;
let latest = 0; // An answer to an earlier upload must not replace a later one's.
let recorder = null;

function say(status, error = "") {
  element("status").textContent = status;
  element("error").textContent = error;
  element("error").hidden = !error;
}

function showProbabilities(answer) {
  const table = element("probabilities");
  table.replaceChildren();
  for (const [label, probability] of Object.entries(answer.probabilities).sort((a, b) => b[1] - a[1])) {
    const row = table.insertRow();
    row.classList.toggle("best", label === answer.predicted);
    row.appendChild(document.createElement("th")).textContent = label;
    const bar = row.insertCell().appendChild(document.createElement("div"));
    bar.className = "bar";
    bar.style.width = `${100 * probability}%`;
    bar.style.background = model.colours[model.labels.indexOf(label)];
    row.insertCell().textContent = `${Math.round(100 * probability)}%`;
  }
}

function show(file, answer) {
  const basis = answer.averaged ? `, mean of ${answer.timeline.length} stretches of speech` : "";
  element("name").textContent = `${file.name}, ${answer.duration_s.toFixed(1)} s${basis}`;
  element("predicted").textContent = answer.speech ? answer.predicted : "No speech found";
  URL.revokeObjectURL(element("player").src);
  element("player").src = URL.createObjectURL(file);
  showProbabilities(answer);
  for (const [id, svg] of Object.entries(answer.figures)) {
    element(id).src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  }
  element("figures").hidden = !answer.speech;
  element("result").hidden = false;
}

// The buttons stay beside the answer, so that each voice can be tried in turn.
function askChannel(file, { fault, channels }) {
  const numbered = Array.from({ length: channels }, (_, index) => `Channel ${index + 1}`);
  const names = channels === 2 ? ["Left", "Right"] : numbered;
  element("question").textContent = `${fault} Which do you mean?`;
  element("choices").replaceChildren();
  for (const [index, name] of [...names, "Mix"].entries()) {
    const button = element("choices").appendChild(document.createElement("button"));
    button.textContent = name;
    button.onclick = () => {
      for (const other of element("choices").children) other.setAttribute("aria-pressed", other === button);
      analyse(file, index < channels ? String(index + 1) : "mix");
    };
  }
  element("channels").hidden = false;
}

async function analyse(file, channel = "") {
  const turn = ++latest;
  element("result").hidden = true;
  if (!channel) element("channels").hidden = true;
  element("player").pause();
  if (file.size > model.max_upload_bytes) {
    return say("", `${file.name} is over the limit of ${limitMiB} MiB. Use intona predict.`);
  }
  say(`Analysing ${file.name}…`);
  const query = new URLSearchParams({ name: file.name, figures: 1 });
  if (model.needs_gender) query.set("gender", element("gender").value);
  if (channel) query.set("channel", channel);
  let answer;
  try {
    answer = await (await fetch(`predict?${query}`, { method: "POST", body: file })).json();
  } catch {
    answer = { error: `${file.name} could not be sent. Check that intona serve is still running.` };
  }
  if (turn !== latest) return;
  if (answer.channels) {
    say("");
    return askChannel(file, answer);
  }
  say("", answer.error);
  if (!answer.error) show(file, answer);
}

function markRecording(on) {
  element("record").textContent = on ? "Stop" : "Record";
  element("record").classList.toggle("recording", on);
}

async function record() {
  // The browser's own processing would flatten the loudness and timbre that the model reads.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  const mimeType = Object.keys(RECORDINGS).find((type) => MediaRecorder.isTypeSupported(type));
  const chunks = [];
  recorder = new MediaRecorder(stream, { mimeType, audioBitsPerSecond: 128000 });
  const timer = setTimeout(() => recorder.stop(), (model.max_duration_s - 2) * 1000);
  recorder.ondataavailable = (event) => chunks.push(event.data);
  recorder.onstop = () => {
    clearTimeout(timer);
    for (const track of stream.getTracks()) track.stop();
    recorder = null;
    markRecording(false);
    analyse(new File(chunks, `recording.${RECORDINGS[mimeType]}`, { type: mimeType }));
  };
  recorder.start();
  markRecording(true);
  say("Recording. Say a sentence, then press Stop.");
}

element("record").onclick = async () => {
  if (recorder) return recorder.stop();
  element("record").disabled = true;
  try {
    await record();
  } catch (error) {
    say("", `The microphone cannot be used (${error.message}). Allow it, or choose a file.`);
  }
  element("record").disabled = false;
};
element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  if (target.files.length) analyse(target.files[0]);
  target.value = ""; // So that the same file can be chosen again.
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const { files } = event.dataTransfer;
  if (files.length === 1) analyse(files[0]);
  else say("", "Drop one audio file at a time.");
};

element("headline").textContent = model.headline;
element("limits").textContent = `Up to ${model.max_duration_s / 60} minutes and ${limitMiB} MiB.`;
element("gender-field").hidden = !model.needs_gender;
element("record").disabled = element("choose").disabled = false;
