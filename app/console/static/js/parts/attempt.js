// Everything the journal knows about one call.

import { verdict } from "../lib/attempts.js";
import { facts, fill, h } from "../lib/dom.js";
import { count, dateTime } from "../lib/format.js";
import { showJson } from "../lib/json.js";
import { argumentList } from "./arguments.js";
import { button, copyButton, download } from "./controls.js";
import { command, planFacts, rationaleFact } from "./plan.js";

const SHOWN_CHARS = 20_000;

const wasEdited = (attempt) => showJson(attempt.arguments) !== showJson(attempt.proposed_arguments);

function output(text, name) {
  if (!text?.trim()) return text === null ? null : h("span.muted", null, "No output");
  const shown = h("pre.output", { tabindex: 0, "aria-label": "Output" }, text.slice(0, SHOWN_CHARS));
  const showAll = button(".link", `Show all ${count(text.length, "character")}`, () => {
    fill(shown, text).focus();
    showAll.remove();
  });
  const save = button(".link", "Download", () => download(`${name}.txt`, new Blob([text], { type: "text/plain" })));
  return [shown, h("div.links", null, text.length > SHOWN_CHARS && showAll, copyButton("Copy", text), save)];
}

/** `more` adds facts at the end. */
export function attemptDetails(attempt, more) {
  const { decided_at, error_code, policy_source, plan } = attempt;
  // A write that was refused before it was planned has no plan either, though its tool may make one.
  const lacksPlan = attempt.effect === "write" && Boolean(attempt.executions || attempt.expires_at);
  return facts({
    Call: attempt.description && command(attempt.description),
    Arguments: argumentList(attempt.arguments),
    "Acts as": attempt.credential_owner,
    "Model proposed": wasEdited(attempt) && argumentList(attempt.proposed_arguments),
    ...(plan ? planFacts(plan) : { Plan: lacksPlan && "No plan" }),
    ...rationaleFact(attempt.effect === "write" && attempt.rationale),
    "Why it asked": attempt.expires_at && attempt.reason,
    Decision: verdict(attempt),
    Decided: decided_at && dateTime(decided_at),
    Error: error_code && h("code", null, error_code, policy_source && ` (${policy_source})`),
    Output: output(attempt.result, attempt.tool_name),
    "Late result": output(attempt.late_result, attempt.tool_name),
    Diagnostic: output(attempt.diagnostic, attempt.tool_name),
    ...more,
  });
}
