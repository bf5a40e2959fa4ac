// The box in which a question is asked.

import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { overview } from "../lib/overview.js";
import { drafted, drafts } from "../lib/storage.js";
import { attachments } from "./attachments.js";
import { act, checkbox, form, problemLine } from "./controls.js";

/** The same body keeps its key, across reloads too, so that asking again after a lost reply starts no second turn. */
function idempotencyKey(draft, body) {
  const [sent, text] = [drafts.get(`${draft}.sent`), JSON.stringify(body)];
  const key = sent?.text === text ? sent.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  drafts.set(`${draft}.sent`, { text, key });
  return key;
}

function modelPicker(models, draft, current) {
  const picker = h(
    "select",
    { "aria-label": "Model" },
    models.map(({ name }) => h("option", { value: name }, name)),
  );
  drafted(picker, `${draft}.model`, current);
  if (!picker.value) picker.selectedIndex = 0;
  return picker;
}

/** `started(turn)` gets the new turn. While `setBusy(true)`, text can be typed but not sent. */
export function composer({ conversationId, models, model, label, started, extra, signal }) {
  const draft = `ask.${conversationId ?? "new"}`;
  const input = drafted(
    h("textarea", { id: "ask", rows: 1, placeholder: label, "aria-label": label }),
    `${draft}.text`,
  );
  const picker = models.length > 1 ? modelPicker(models, draft, model) : null;
  const dryRun = drafted(h("input", { type: "checkbox" }), `${draft}.dry`);
  const dryRunLabel = checkbox("Dry run", dryRun);
  dryRunLabel.title = "Skip every call that would change something.";
  const submit = h("button.primary.acts", null, "Ask");
  const problem = problemLine();
  const files = attachments({ draft: `${draft}.files`, input, problem, signal });

  async function ask() {
    const typed = input.value;
    if (!typed.trim()) return input.focus();
    if (submit.hidden) throw new Error("Wait for this turn to end, or stop it. Your text is kept.");
    const options = { conversation_id: conversationId, model: picker?.value, dry_run: dryRun.checked };
    const body = { ask: typed.trim(), ...options, attachments: files.ids(), background: true };
    const turn = await request("POST", "turns", { body, headers: { "Idempotency-Key": idempotencyKey(draft, body) } });
    drafts.clear(`${draft}.sent`);
    files.sent(body.attachments);
    if (input.value === typed) {
      input.value = "";
      drafts.clear(`${draft}.text`);
    }
    // A dry run's follow-ups stay dry until someone says otherwise.
    drafts.set(`ask.${turn.conversation_id}.dry`, dryRun.checked);
    overview.refresh();
    started(turn);
  }

  const options = h("div.options", null, files.control, picker, dryRunLabel);
  const parts = [problem, files.list, input, options, extra, submit];
  const element = form(".composer", () => act(element, problem, ask), parts);
  input.addEventListener("keydown", (event) => {
    // On a touch keyboard, Enter is the only way to start a new line.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    element.requestSubmit();
  });

  function setBusy(busy) {
    submit.hidden = busy;
    if (!busy) problem.textContent = "";
  }
  return { element, input, setBusy };
}
