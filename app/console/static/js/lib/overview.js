// What every page shows a part of: recent conversations, and whatever needs a person. Polled, to hold no connection.

import { list } from "./api.js";
import { isWaiting, latestAttempts } from "./attempts.js";
import { rest } from "./waiting.js";

const POLL_MS = 4000;
const HIDDEN_POLL_MS = 20_000;
const CONVERSATIONS_AT_A_TIME = 30;
const MOST_WAITING = 200;

/** A turn that is in a `wait` call is in the queue too, and only the journal tells the two apart. */
async function recentConversations(most, signal) {
  const page = await list("conversations", { signal, most });
  const queued = page.items.map(({ latest_turn }) => latest_turn).filter((turn) => turn?.status === "queued");
  if (!queued.length) return page;
  const running = await latestAttempts({ tool_name: "wait", status: "running" }, { signal, most: MOST_WAITING });
  const waiting = new Set(running.filter(isWaiting).map(({ turn_id }) => turn_id));
  for (const turn of queued) if (waiting.has(turn.id)) turn.status = "waiting";
  return page;
}

class Overview extends EventTarget {
  /** Each is a list page, or null until the first answer. */
  conversations = null;
  approvals = null;
  unsettled = null;
  #shown = CONVERSATIONS_AT_A_TIME;
  #stale = false;

  async poll(signal) {
    // What an earlier key could see must not show under this one.
    signal.addEventListener("abort", () => (this.conversations = this.approvals = this.unsettled = null));
    const unknown = { status: "outcome_unknown", settled: false };
    for (;;) {
      this.#stale = false;
      [this.conversations, this.approvals, this.unsettled] = await Promise.all([
        recentConversations(this.#shown, signal),
        list("approvals", { signal, most: MOST_WAITING }),
        list("tool-call-attempts", { signal, most: MOST_WAITING, query: unknown }),
      ]).catch((error) => {
        signal.throwIfAborted();
        reportError(error);
        return [this.conversations, this.approvals, this.unsettled];
      });
      if (this.conversations) this.dispatchEvent(new Event("change"));
      if (!this.#stale) await rest(document.hidden ? HIDDEN_POLL_MS : POLL_MS, signal, this);
    }
  }

  get waiting() {
    return this.approvals.items.length + this.unsettled.items.length;
  }

  refresh() {
    this.#stale = true;
    this.dispatchEvent(new Event("wake"));
  }

  showOlder() {
    this.#shown += CONVERSATIONS_AT_A_TIME;
    this.refresh();
  }

  /** Calls `listener` now if there is anything to show, and after each poll. */
  watch(listener, signal) {
    this.addEventListener("change", listener, { signal });
    if (this.conversations) listener();
  }
}

export const overview = new Overview();
