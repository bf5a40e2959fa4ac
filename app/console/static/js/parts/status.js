// How each status of a turn or an attempt looks. Colour is never the only sign: each has an icon and a word.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

export const ATTEMPT_STATUSES = {
  proposed: ["Pending", "spinner", "busy"],
  awaiting_approval: ["Needs approval", "pause", "waiting"],
  awaiting_client: ["Waits for its client", "pause", "waiting"],
  approved: ["Yet to start", "pause", "busy"],
  running: ["Running", "spinner", "busy"],
  succeeded: ["Succeeded", "check", "good"],
  failed: ["Failed", "cross", "bad"],
  rejected: ["Rejected", "cross", "bad"],
  denied: ["Denied", "dash", "quiet"],
  expired: ["Expired", "dash", "quiet"],
  cancelled: ["Cancelled", "dash", "quiet"],
  skipped: ["Skipped", "dash", "quiet"],
  outcome_unknown: ["Outcome unknown", "warning", "unknown"],
};

const STATUSES = {
  ...ATTEMPT_STATUSES,
  queued: ["Queued", "spinner", "busy"],
  waiting: ["Waiting", "clock", "busy"],
  paused: ["Paused", "pause", "waiting"],
  stale_plan: ["Plan out of date", "cross", "bad"],
  plan_failed: ["Could not plan", "cross", "bad"],
  completed: ["Answered", "check", "good"],
  scheduled: ["Scheduled", "clock", "quiet"],
  disabled: ["Disabled", "pause", "quiet"],
  stopped: ["Stopped", "warning", "bad"],
  pass: ["Passes", "check", "good"],
  fail: ["Fails", "cross", "bad"],
  inconclusive: ["No verdict", "warning", "bad"],
};

export const verdictBadge = ({ status, conclusive }) => statusBadge(conclusive ? status : "inconclusive");

export function statusBadge(status) {
  const [label, symbol, tone] = STATUSES[status] ?? [status, "dash", "quiet"];
  return h(`span.status.${tone}`, null, icon(symbol), h("span", null, label));
}
