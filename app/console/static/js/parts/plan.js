// What a call would do: its command, its plan, and the model's reason for it.

import { h } from "../lib/dom.js";
import { liveTime } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { visible } from "../lib/json.js";

const WARNING = "Warning: ";
const CUT_MARK = /^\[\.\.\. [\d,]+ characters omitted \.\.\.\]$/m;
// Other text is not coloured, or the items of a YAML list would look like removals.
const DIFF_HEADER = /^--- .*\n\+\+\+ |^@@ .* @@/m;
const LINE_ELEMENTS = { "+": "ins", "-": "del", "@": "span.muted" };

export const command = (description) => h("pre.command", null, visible(description));

const warning = (text) => h("p.warning", null, icon("warning"), h("span", null, h("strong", null, WARNING), text));

/** Each line keeps its sign, so colour is never the only mark. */
function detail(text) {
  const isDiff = DIFF_HEADER.test(text);
  const lines = text.replace(/\n$/, "").split("\n");
  const headerLines = text.startsWith("--- ") ? 2 : 0;
  const element = (line, number) => {
    if (CUT_MARK.test(line)) return "mark";
    return (isDiff && (number < headerLines ? "span.muted" : LINE_ELEMENTS[line[0]])) || "span";
  };
  return h(
    "pre.command.diff",
    null,
    lines.map((line, number) => h(element(line, number), null, visible(line), "\n")),
  );
}

/** The rows for `facts`. */
export function planFacts(plan) {
  if (!plan) {
    const text =
      "This tool makes no plan, so nothing shows or checks what the call would change. Judge it by what will run.";
    return { Plan: h("p.no-plan", null, h("strong", null, "No plan. "), text) };
  }
  const lines = visible(plan.summary).split("\n");
  const undo = plan.undoable ? "Can be undone" : h("strong", null, "Cannot be undone");
  return {
    Target: h("code", null, visible(plan.target)),
    Plan: h(
      "div.plan",
      null,
      lines.map((line) => (line.startsWith(WARNING) ? warning(line.slice(WARNING.length)) : h("p", null, line))),
      CUT_MARK.test(plan.detail) && warning("The change is too long to show whole. The marked part is left out."),
      plan.detail.trim() && detail(plan.detail),
      h("p.muted", null, "Planned ", liveTime(plan.made_at), " · ", undo),
    ),
  };
}

/** Plain text in a quotation, so that it cannot pass for a part of the plan. */
export function rationaleFact(rationale) {
  return { "The model says": rationale && h("blockquote.rationale", null, visible(rationale)) };
}
