// One tool call in a turn's timeline: a line that opens to its details, or a card while it needs a person.

import { get } from "../lib/api.js";
import { fill, h, redrawer } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { visible } from "../lib/json.js";
import { overview } from "../lib/overview.js";
import { approvalCard } from "./approval.js";
import { attemptDetails, wasEdited } from "./attempt.js";
import { rangeChart } from "./chart.js";
import { problemLine } from "./controls.js";
import { settlementCard } from "./settlement.js";
import { statusBadge } from "./status.js";

const STATUS_OF_ERROR = {
  tool_failed: "failed",
  tool_timeout: "failed",
  denied: "denied",
  expired: "expired",
  cancelled: "cancelled",
  outcome_unknown: "outcome_unknown",
};

function statusOf(call, timeline) {
  const code = call.result?.error_code;
  if (code) return STATUS_OF_ERROR[code] ?? "rejected";
  if (call.result) return "succeeded";
  if (call.approval) return "awaiting_approval";
  if (call.forClient) return "awaiting_client";
  if (timeline.status === "paused") return "approved";
  return call.decision ? "running" : "proposed";
}

export class CallView {
  #call;
  #turn;
  #summary = h("summary");
  #body = h("div.details");
  #details = h("details", { ontoggle: () => this.#load() }, this.#summary, this.#body);
  #remark = h("p.remark");
  #problem = problemLine();
  #card = null;
  #chart = null;
  #settlement = null;
  /** The journal's row, fetched only when the events do not say enough, and the status for which it was asked. */
  #attempt = null;
  #askedAt = null;
  #status = null;
  element = h("div.call");

  /** `turn` is the TurnView that the call belongs to. */
  constructor(call, turn) {
    this.#call = call;
    this.#turn = turn;
    overview.watch(() => this.#noticeSettlement(), turn.signal);
  }

  #drawSummary = redrawer(this.#summary, (status, description, milliseconds) => [
    statusBadge(status),
    h("code.name", null, visible(this.#call.tool_name)),
    h("span.description", null, visible(description ?? "")),
    h("span.took", null, duration(milliseconds)),
    icon("chevron"),
  ]);

  update() {
    const call = this.#call;
    const { timeline } = this.#turn;
    const hadFocus = this.#card?.contains(document.activeElement);
    this.#status = statusOf(call, timeline);
    this.#card = call.approval && timeline.caughtUp ? (this.#card ?? this.#newCard()) : null;
    if (timeline.caughtUp) this.#load();

    const attempt = this.#attempt;
    const status = attempt?.status === "skipped" ? "skipped" : this.#status;
    this.#drawSummary(status, call.result ? call.description : (attempt ?? call).description, call.duration_ms);
    this.#remark.textContent = this.#remarkText();
    this.element.dataset.status = status;
    const remark = this.#remark.textContent && this.#remark;
    fill(this.element, this.#card ?? [this.#details, remark, this.#chart, this.#settlement, this.#problem]);
    if (hadFocus && !this.#card) this.#summary.focus({ preventScroll: true });
  }

  #newCard() {
    const { id, requested_by } = this.#turn.turn;
    return approvalCard({ ...this.#call.approval, turn_id: id, requested_by }, { decided: () => this.#turn.decided() });
  }

  #remarkText() {
    const { decision, result } = this.#call;
    const parts = [];
    if (decision) {
      const edited = this.#attempt && wasEdited(this.#attempt) ? " with edited arguments" : "";
      const reason = decision.feedback ? `: ${decision.feedback}` : "";
      parts.push(`${decision.approved ? "Approved" : "Denied"} by ${decision.decided_by}${edited}${reason}`);
    }
    if (this.#status === "approved") parts.push("Runs once the other calls are decided");
    if (["failed", "rejected"].includes(this.#status))
      parts.push(result.error.replace(/\s+/g, " ").replace(/^(.{140}).+/su, "$1…"));
    return parts.join(" · ");
  }

  get #isRange() {
    return /^\{\s*"type":\s*"prometheus_range"/.test(this.#call.result?.data ?? "");
  }

  #load() {
    const { decision, result } = this.#call;
    // A call that never started has no duration; only the journal says whether a dry run skipped it.
    const neverStarted = this.#status === "succeeded" && this.#call.duration_ms === null;
    const needed =
      this.#details.open ||
      decision?.approved ||
      neverStarted ||
      this.#isRange ||
      result?.error_code === "outcome_unknown";
    if (needed && this.#askedAt !== this.#status) this.#fetch();
  }

  #noticeSettlement() {
    const unsettled = this.#settlement?.classList.contains("unsettled");
    const listed = overview.unsettled.items.find(({ id }) => id === this.#attempt?.id);
    if (unsettled && listed?.late_result !== this.#attempt.late_result) this.#fetch();
  }

  async #fetch() {
    const askedAt = (this.#askedAt = this.#status);
    const query = { turn_id: this.#turn.turn.id, tool_call_id: this.#call.id };
    try {
      const [attempt] = (await get("tool-call-attempts", { query, signal: this.#turn.signal })).items;
      if (askedAt !== this.#askedAt || JSON.stringify(attempt) === JSON.stringify(this.#attempt)) return;
      if (!attempt) throw new Error("The journal no longer has this call.");
      this.#attempt = attempt;
      fill(this.#body, attemptDetails(attempt));
      this.#chart = this.#isRange ? rangeChart(attempt.result) : null;
      this.#settlement = attempt.status === "outcome_unknown" ? settlementCard(attempt) : null;
      this.update();
    } catch (error) {
      if (error.name !== "AbortError") this.#problem.textContent = error.message;
    }
  }
}
