// Tells someone whose decision came too late what of theirs was not recorded. It lasts as long as the tab.

import { h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { drafts } from "../lib/storage.js";

/** The server accepts a decision that agrees with the one that stands, so only the journal says whose counted. */
export function noteSent(toolCallId, { approved, feedback, remember }, { refused = false } = {}) {
  drafts.set(`call.${toolCallId}.sent`, { approved, feedback, remember, refused });
}

/** Null unless this tab had sent or begun a decision on the attempt, and another one stands. */
export function overtaken({ tool_call_id, status, decided_by }) {
  const draft = (name) => drafts.get(`call.${tool_call_id}.${name}`);
  const sent = draft("sent");
  const [reason, remember] = [sent?.feedback ?? draft("reason")?.trim(), sent?.remember ?? draft("remember")];
  const isOwn = decided_by === session.me.name && !sent?.refused;
  if (status === "awaiting_approval" || isOwn || !(sent || reason || remember || draft("mode") === "edit")) return null;
  const first = decided_by
    ? `${decided_by} ${status === "denied" ? "denied" : "approved"} it first.`
    : "It no longer waited.";
  const yours = sent ? (sent.approved ? "approval" : "denial") : "decision";
  return h(
    "p.notice.overtaken",
    { role: "status" },
    h("strong", null, first),
    ` Your ${yours} was not recorded${remember ? ", and nothing was remembered for you" : ""}.`,
    reason && [" You had written: ", h("q", null, reason)],
  );
}
