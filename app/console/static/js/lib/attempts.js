// Reads the journal's rows, and says what they mean. No DOM here.

import { get, list } from "./api.js";

export async function attemptOf(toolCallId, signal) {
  const [attempt] = (await get("tool-call-attempts", { query: { tool_call_id: toolCallId }, signal })).items;
  if (!attempt) throw new Error("The journal no longer has this call.");
  return attempt;
}

/** Newest first, and without their results. */
export async function latestAttempts(filters, { signal, most }) {
  return (await list("tool-call-attempts", { query: { ...filters, order: "desc", results: false }, signal, most }))
    .items;
}

export const tookEffect = ({ status, settlement }) => status === "succeeded" || Boolean(settlement?.happened);

export const isUnsettled = ({ status, settlement }) => status === "outcome_unknown" && !settlement;

/** By its toolset too, since an operator's tool may have the name. */
export const isWaiting = ({ tool_name, toolset, status }) =>
  tool_name === "wait" && toolset === "inquest" && status === "running";

/** Its status, or a more telling word where `parts/status.js` has one. */
export function shownStatus(attempt) {
  if (isWaiting(attempt)) return "waiting";
  return ["stale_plan", "plan_failed"].includes(attempt.error_code) ? attempt.error_code : attempt.status;
}

/** A call that ran on a remembered approval names who gave that, but nobody decided the call itself. */
export const wasRemembered = ({ decided_by, decided_at }) => Boolean(decided_by && !decided_at);

const names = (approvals) => new Intl.ListFormat("en").format(approvals.map(({ by }) => by));

/** Who let a call run or stopped it, or why nobody was asked. Empty if there is nothing to say. */
export function verdict(attempt) {
  const { status, decided_by, edited_by, approvals, feedback, reason } = attempt;
  const said = feedback ? `: ${feedback}` : "";
  if (wasRemembered(attempt)) return `Nobody was asked: ${decided_by} had approved the same call, with Remember`;
  if (status === "denied") return `Denied by ${decided_by}${said}`;
  if (decided_by) {
    const by = approvals.length ? names(approvals) : decided_by;
    return `Approved by ${by}${edited_by ? `, with edited arguments from ${edited_by}` : ""}${said}`;
  }
  return attempt.effect === "write" && attempt.executions ? `Nobody was asked${reason ? `: ${reason}` : ""}` : "";
}

const PLAN_FAULTS = {
  stale_plan: "It did not run, because what it would change is no longer what was shown.",
  plan_failed: "It did not run and nobody was asked, because no plan could be made.",
};

/** Why a call failed or was refused, in a line. `text` is what the model was told. */
export function fault(code, text) {
  const brief = (line) => line.replace(/\s+/g, " ").replace(/^(.{200}).+/su, "$1…");
  if (!PLAN_FAULTS[code]) return brief(text);
  return `${PLAN_FAULTS[code]} ${brief(/What differs: .*?\.(?=\s|$)|Cause: .*/s.exec(text)?.[0] ?? text)}`;
}
