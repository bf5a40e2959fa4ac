// The files of a question that has not been asked yet. Each is uploaded as soon as it is chosen, dropped or pasted.

import { path, request, send } from "../lib/api.js";
import { announce, fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { drafts } from "../lib/storage.js";
import { button } from "./controls.js";
import { fileLabel } from "./files.js";

const MOST_FILES = 20;
const MOST_BYTES = 64 * 2 ** 20;

/** `input` takes pasted files, and the whole page dropped ones, until `signal` aborts. */
export function attachments({ draft, input, problem, signal }) {
  // An uploaded one has an `id`, and one on its way a `stop`.
  let files = drafts.get(draft) ?? [];
  const list = h("div.files", { role: "list", "aria-label": "Attachments" });
  const chooser = h("input", { type: "file", multiple: true, hidden: true });

  function set(changed) {
    files = changed;
    const uploaded = files.filter(({ id }) => id);
    drafts.set(draft, uploaded);
    fill(list, files.map(chip));
  }

  function chip(file) {
    const remove = () => {
      set(files.filter((other) => other !== file));
      input.focus();
      // If this fails, the server deletes it when it expires.
      if (file.id) request("DELETE", path`artifacts/${file.id}`).catch(() => {});
      else file.stop.abort();
    };
    const remover = button(".link", icon("cross"), remove, { "aria-label": `Remove ${file.name}` });
    return h("span.file", { role: "listitem" }, fileLabel(file), !file.id && h("em", null, "Uploading"), remover);
  }

  async function upload(chosen) {
    const pending = { name: chosen.name, size: chosen.size, stop: new AbortController() };
    try {
      if (files.length >= MOST_FILES) throw new Error(`A question takes at most ${MOST_FILES} files.`);
      if (chosen.size > MOST_BYTES) throw new Error("It is larger than 64 MiB.");
      set([...files, pending]);
      // A folder cannot be read, and sending it would look like a lost connection.
      await chosen
        .slice(0, 1)
        .arrayBuffer()
        .catch(() => Promise.reject(new Error("It cannot be read. Is it a folder?")));
      const body = new FormData();
      body.append("file", chosen);
      const stopped = AbortSignal.any([signal, pending.stop.signal]);
      const stored = await (await send("artifacts", { method: "POST", body, signal: stopped })).json();
      set(files.map((file) => (file === pending ? stored : file)));
      announce(`${stored.name} is attached`);
    } catch (error) {
      if (signal.aborted) return;
      set(files.filter((file) => file !== pending));
      if (error.name !== "AbortError") problem.append(`${chosen.name} was not attached. ${error.message} `);
    }
  }

  function take(chosen) {
    problem.textContent = "";
    [...chosen].forEach(upload);
  }

  chooser.addEventListener("change", () => {
    take(chooser.files);
    chooser.value = "";
  });
  input.addEventListener("paste", (event) => {
    const { files: pasted, types } = event.clipboardData;
    // A spreadsheet or a word processor adds a picture of the text that was copied.
    if (!pasted.length || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    take(pasted);
  });
  function drag(event) {
    if (!input.isConnected || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    input.form.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files);
  }
  for (const name of ["dragover", "dragleave", "drop"]) addEventListener(name, drag, { signal });
  set(files);

  return {
    list,
    control: [button(".link.attach", [icon("clip"), "Attach"], () => chooser.click()), chooser],
    ids() {
      if (files.some(({ id }) => !id)) throw new Error("Wait for the upload to end, or remove the file.");
      return files.map(({ id }) => id);
    },
    /** These have gone with a question. */
    sent: (ids) => set(files.filter(({ id }) => !ids.includes(id))),
  };
}
