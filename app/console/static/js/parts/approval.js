// The card on which a person decides one call.

import { path, request } from "../lib/api.js";
import { announce, facts, fill, h } from "../lib/dom.js";
import { liveTime } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { visible } from "../lib/json.js";
import { overview } from "../lib/overview.js";
import { session } from "../lib/session.js";
import { drafted, drafts } from "../lib/storage.js";
import { argumentEditor, argumentList } from "./arguments.js";
import { act, button, checkbox, field, form, problemLine } from "./controls.js";

/** `approval` is an item of /v1/approvals. `decided(approved)` is called once the server has the decision. */
export function approvalCard(approval, { decided, context }) {
  const controls = h("div.stack");
  const problem = problemLine();
  const element = h(
    "section.card.approval",
    { "aria-label": `Approval of ${approval.tool_name}`, tabindex: -1 },
    h(
      "header",
      null,
      h("h3", null, icon("pause"), h("span", null, "Approve ", h("code", null, approval.tool_name), "?")),
      h("span.muted", null, "Expires ", liveTime(approval.expires_at, "deadline")),
    ),
    context,
    facts({
      "Will run": h("pre.command", null, visible(approval.description)),
      Arguments: argumentList(approval.params),
      "Why it asks": approval.reason,
    }),
    controls,
    problem,
  );

  const draft = `call.${approval.tool_call_id}`;
  const mayApprove = session.mayApprove(approval.requested_by);
  const rememberBox = drafted(h("input", { type: "checkbox" }), `${draft}.remember`);
  const remember = checkbox("Remember for this conversation", rememberBox);
  remember.title = "The same tool with the same arguments then runs without asking, unless a rule always asks.";

  const decide = (read) =>
    act(element, problem, async () => {
      const decision = { tool_call_id: approval.tool_call_id, ...read() };
      const body = { tool_decisions: [decision], background: true };
      await request("POST", path`turns/${approval.turn_id}/decisions`, { body }).finally(() => overview.refresh());
      drafts.clear(`${draft}.`);
      announce(`${approval.tool_name} ${decision.approved ? "approved" : "denied"}`);
      decided(decision.approved);
    });

  function approve(event) {
    // The second click of a double click may have landed on a card that moved under the pointer.
    if (event.detail <= 1) decide(() => ({ approved: true, remember: rememberBox.checked }));
  }

  const back = () => button("", "Back", () => enter("choose"));
  const modes = {
    choose: () => [
      h(
        "div.actions",
        null,
        mayApprove && button(".primary", "Approve", approve),
        mayApprove && button("", "Edit", () => enter("edit")),
        button("", "Deny", () => enter("deny")),
        mayApprove && remember,
      ),
      !mayApprove && h("p.muted", null, "You asked this question, so a second person must approve."),
    ],
    edit() {
      const editor = argumentEditor(approval.params, draft);
      const submit = () => decide(() => ({ approved: true, arguments: editor.read(), remember: rememberBox.checked }));
      const actions = h(
        "div.actions",
        null,
        h("button.primary", null, "Approve with these arguments"),
        back(),
        remember,
      );
      return form(".stack", submit, editor.element, actions);
    },
    deny() {
      const reason = drafted(h("input", { autocomplete: "off" }), `${draft}.reason`);
      const submit = () => decide(() => ({ approved: false, feedback: reason.value.trim() || undefined }));
      const actions = h("div.actions", null, h("button.danger", null, "Deny this call"), back());
      return form(".stack", submit, field("Reason (optional; the model reads it)", reason), actions);
    },
  };

  function enter(mode) {
    drafts.set(`${draft}.mode`, mode);
    problem.textContent = "";
    fill(controls, modes[mode]());
    // Never the Approve button, where a repeated key would run the call.
    (controls.querySelector("form textarea, form input") ?? element).focus();
  }

  if (session.has("approve")) {
    fill(controls, modes[drafts.get(`${draft}.mode`) ?? "choose"]());
    controls.addEventListener("keydown", (event) => event.key === "Escape" && enter("choose"));
  } else {
    fill(controls, h("p.muted", null, "Someone with the approve role must decide. Send them the link to this turn."));
  }
  return element;
}
