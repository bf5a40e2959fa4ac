// A call's arguments, to read and to edit.

import { fill, h } from "../lib/dom.js";
import { parseJson, showJson, visible } from "../lib/json.js";
import { drafted, drafts } from "../lib/storage.js";
import { button, field } from "./controls.js";

// Any other value is shown and edited as JSON, where nothing about it can hide.
const isPlainText = (value) => typeof value === "string" && value !== "" && visible(value).trim() === value;
const asText = (value) => (isPlainText(value) ? value : showJson(value));

export function argumentList(values) {
  const entries = Object.entries(values ?? {});
  if (!entries.length) return null;
  return h(
    "dl.arguments",
    null,
    entries.map(([name, value]) => [h("dt", null, visible(name)), h("dd", null, asText(value))]),
  );
}

function parse(text, what) {
  try {
    return parseJson(text);
  } catch (error) {
    throw new Error(`${what} must be valid JSON: ${error.message}`);
  }
}

/** One field per argument, or one for all as JSON. `read()` gives the arguments, or throws what to mend. */
export function argumentEditor(values, draft) {
  const element = h("div.stack");
  const box = (name, text) => {
    const attributes = { rows: Math.min(12, text.split("\n").length), spellcheck: "false", autocapitalize: "off" };
    const input = drafted(h("textarea.mono", attributes), name, text);
    input.addEventListener("keydown", (event) => {
      // A value of one line is a text area only so that it wraps. Enter must not add a line break to it.
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || input.value.includes("\n")) return;
      event.preventDefault();
      input.form.requestSubmit();
    });
    return input;
  };
  const fields = Object.entries(values).map(([name, value]) => {
    const input = box(`${draft}.field.${name}`, asText(value));
    return { name, input, read: () => (isPlainText(value) ? input.value : parse(input.value, name)) };
  });
  const readFields = () => Object.fromEntries(fields.map(({ name, read }) => [name, read()]));
  let whole;

  function editAsJson() {
    let current = values;
    try {
      current = readFields();
    } catch {
      // A field that does not parse has no place in the JSON, which then starts from the model's arguments.
    }
    whole = box(`${draft}.json`, showJson(current));
    drafts.set(`${draft}.json`, whole.value);
    fill(element, field("Arguments as JSON", whole));
    whole.focus();
  }

  function read() {
    if (!whole) return readFields();
    const parsed = parse(whole.value, "The arguments");
    if (!whole.value.trimStart().startsWith("{")) throw new Error("The arguments must be a JSON object.");
    return parsed;
  }

  if (!fields.length || drafts.get(`${draft}.json`) !== null) editAsJson();
  else
    fill(
      element,
      fields.map(({ name, input }) => field(visible(name), input)),
      button(".link", "Edit as JSON", editAsJson),
    );
  return { element, read };
}
