// A turn's events. They are read with fetch, since EventSource could carry the key only in a URL.
//
// A browser opens at most six connections to an HTTP/1.1 host, across all tabs. So a stream is held only while its
// tab is visible and its turn is working; otherwise a few forgotten tabs would block the Approve button.

import { createParser } from "../../vendor/eventsource-parser/index.js";
import { get, path, patiently, send } from "./api.js";
import { parseJson } from "./json.js";
import { rest } from "./waiting.js";

// A quiet stream has a comment every 15 s, so a longer silence is a dead connection.
const SILENCE_MS = 40_000;
const PAUSED_POLL_MS = 2000;
const RECONNECT_MS = 500;

/** Gives `timeline` each event once, and calls `changed` with its name, until the turn has ended. */
export async function follow(turnId, timeline, changed, { signal, wake }) {
  const apply = ({ id, event, data }) => {
    timeline.apply(Number(id), event, parseJson(data));
    changed(event);
  };
  while (!timeline.ended) {
    if (timeline.status === "paused") {
      const turn = await get(path`turns/${turnId}`, { signal });
      timeline.expect(turn.last_event_id);
    }
    if (timeline.status !== "paused" || !timeline.caughtUp) {
      await patiently(() => readOneConnection(turnId, timeline.cursor, apply, signal), signal);
    }
    if (timeline.ended) return;
    const delay = timeline.status === "paused" ? PAUSED_POLL_MS : RECONNECT_MS;
    await rest(document.hidden ? 60_000 : delay, signal, wake);
  }
}

async function readOneConnection(turnId, after, onEvent, signal) {
  if (document.hidden) return;
  const hangUp = new AbortController();
  const startWatchdog = () => setTimeout(() => hangUp.abort(), SILENCE_MS);
  let watchdog = startWatchdog();
  document.addEventListener("visibilitychange", () => hangUp.abort(), { signal: hangUp.signal });
  try {
    const headers = { Accept: "text/event-stream", "Last-Event-ID": after };
    const response = await send(path`turns/${turnId}/events`, { headers, signal, timeout: hangUp.signal });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    const parser = createParser({ onEvent });
    while (reader) {
      const { done, value } = await reader.read().catch(() => ({ done: true }));
      if (done) return;
      clearTimeout(watchdog);
      watchdog = startWatchdog();
      parser.feed(value);
    }
  } finally {
    clearTimeout(watchdog);
    hangUp.abort();
  }
}
