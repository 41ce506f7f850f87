// The recordings in what was dropped on the page: files, and folders at any depth.

import { counted } from "./words.js";

const MOST_NAMED = 3;
const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;
const promised = (start) => new Promise(start);
const pathOf = (entry) => entry.fullPath.slice(1);

async function* filesIn(folder) {
  const [reader, entries] = [folder.createReader(), []];
  let batch;
  do {
    batch = await promised((...ends) => reader.readEntries(...ends)); // At most 100 at a time.
    entries.push(...batch.filter(({ name }) => !name.startsWith(".")));
  } while (batch.length);
  for (const entry of entries.sort((a, b) => inOrder(a.name, b.name))) {
    if (entry.isDirectory) yield* filesIn(entry);
    else yield entry;
  }
}

function leftOut(names) {
  const named = names.slice(0, MOST_NAMED).join(", ") + (names.length > MOST_NAMED ? ", …" : "");
  return `Left out ${counted(names.length, "file")} without the name of a recording: ${named}`;
}

async function readFolder(folder, suffixes, found) {
  const [before, others] = [found.recordings.length, []];
  for await (const entry of filesIn(folder)) {
    const name = pathOf(entry);
    if (!suffixes.some((suffix) => name.toLowerCase().endsWith(suffix))) others.push(name);
    else found.recordings.push({ file: await promised((...ends) => entry.file(...ends)), name });
  }
  if (found.recordings.length === before) {
    found.notes.push(`The folder ${folder.name} holds no recordings, such as .wav, .mp3 or .m4a.`);
  } else if (others.length) {
    found.notes.push(leftOut(others));
  }
}

/** {recordings: [{file, name}], notes}. A file that is dropped by itself may have any name. */
export async function readDrop(dataTransfer, suffixes) {
  // The browser empties the transfer at the first await.
  const dropped = [...dataTransfer.items]
    .filter(({ kind }) => kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = {
    recordings: [],
    notes: dropped.length ? [] : ["Drop files or folders, not text or links."],
  };
  for (const [entry, file] of dropped) {
    if (entry?.isDirectory) {
      await readFolder(entry, suffixes, found).catch(() =>
        found.notes.push(
          `Not all of the folder ${entry.name} can be read. Choose its files instead.`,
        ),
      );
    } else {
      found.recordings.push({ file, name: file.name });
    }
  }
  return found;
}
