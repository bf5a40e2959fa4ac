// What a turn's events do not tell: whether it has left the queue, which calls have started, and who let them.

import { get, path } from "./api.js";
import { isWaiting, latestAttempts } from "./attempts.js";
import { rest } from "./waiting.js";

const POLL_MS = 1000;
const IDLE_MS = 60_000;
const BURST_MS = 100;

/** The journal's rows by call id, without their results. */
export class TurnJournal extends Map {
  #news = new EventTarget();
  #stale = false;

  /** Whether no worker had taken up the turn when it was last asked. */
  isQueued = false;

  /** The `wait` call that the turn is in, if any. */
  get wait() {
    return [...this.values()].find(isWaiting);
  }

  refresh() {
    this.#stale = true;
    this.#news.dispatchEvent(new Event("wake"));
  }

  /** Keeps up with `timeline`, and calls `changed` after each reading, until the turn has ended. */
  async follow(turn, timeline, changed, signal) {
    this.isQueued = turn.status === "queued";
    for (;;) {
      this.#stale = false;
      const { ended, calls } = timeline;
      const firstOpen = calls.findIndex(({ id }) => !this.get(id)?.finished_at);
      if (firstOpen >= 0) {
        const rows = await latestAttempts({ turn_id: turn.id }, { signal, most: calls.length - firstOpen });
        for (const row of rows) this.set(row.tool_call_id, row);
      }
      this.isQueued &&= timeline.cursor <= 1 && (await get(path`turns/${turn.id}`, { signal })).status === "queued";
      changed();
      if (ended) return;
      const isMoving = this.isQueued || (timeline.status !== "paused" && timeline.openCalls.length > 0 && !this.wait);
      if (!this.#stale) await rest(isMoving && !document.hidden ? POLL_MS : IDLE_MS, signal, this.#news);
      await rest(BURST_MS, signal);
    }
  }
}
