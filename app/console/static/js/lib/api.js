// The public API. Paths are relative, so that the console also works under a proxy's prefix.

import { parseJson } from "./json.js";
import { session } from "./session.js";
import { rest } from "./waiting.js";

const PASSING_STATUSES = [0, 429, 502, 503, 504];
const TIMEOUT_MS = 30_000;
const PAGE_SIZE = 100;

/** Tells of "unauthenticated", "offline" and "online". */
export const connection = new EventTarget();
const tell = (name) => connection.dispatchEvent(new Event(name));

export class ApiError extends Error {
  /** Status 0 means that no answer came. */
  constructor(status, problem, retryAfterSeconds = 0) {
    super(problem.detail);
    Object.assign(this, { status, code: problem.code, problem, retryAfterSeconds });
  }
}

/** A template tag that keeps each value inside its path segment. */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

function noAnswer(signal) {
  signal?.throwIfAborted();
  tell("offline");
  return new ApiError(0, { detail: "The server did not answer. It is safe to try again." });
}

/** One try. Gives the response if it is a success, with its body unread. */
export async function send(route, { method = "GET", query = {}, body, headers, signal, timeout } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  const json = body && !(body instanceof FormData) && JSON.stringify(body);
  const response = await fetch(`v1/${route}?${search}`, {
    method,
    cache: "no-store",
    signal: AbortSignal.any([signal, timeout].filter(Boolean)),
    body: json || body,
    headers: {
      ...(session.key && { Authorization: `Bearer ${session.key}` }),
      ...(json && { "Content-Type": "application/json" }),
      ...headers,
    },
  }).catch(() => Promise.reject(noAnswer(signal)));
  tell(response.status >= 502 ? "offline" : "online");
  if (response.ok) return response;
  if (response.status === 401) tell("unauthenticated");
  const problem = { detail: `The server answered ${response.status}.`, ...(await response.json().catch(() => null)) };
  throw new ApiError(response.status, problem, Number(response.headers.get("Retry-After")) || 0);
}

/** One try. A change is never repeated behind the person's back: an approval that lands minutes late is a surprise. */
export async function request(method, route, options = {}) {
  const response = await send(route, { ...options, method, timeout: AbortSignal.timeout(TIMEOUT_MS) });
  const text = await response.text().catch(() => Promise.reject(noAnswer(options.signal)));
  return text ? parseJson(text) : null;
}

/** Repeats `attempt` through outages and overloads, until `signal` aborts. */
export async function patiently(attempt, signal) {
  for (let delay = 500; ; delay = Math.min(2 * delay, 5000)) {
    try {
      return await attempt();
    } catch (error) {
      if (!PASSING_STATUSES.includes(error.status)) throw error;
      await rest(error.retryAfterSeconds * 1000 + delay * (0.5 + Math.random() / 2), signal);
    }
  }
}

export function get(route, options = {}) {
  return patiently(() => request("GET", route, options), options.signal);
}

/** Up to `most` items of a list, and the first page's other keys. `next_cursor` says whether there are more. */
export async function list(route, { query, signal, most = Infinity } = {}) {
  let whole = { items: [], next_cursor: undefined };
  while (whole.next_cursor !== null && whole.items.length < most) {
    const limit = Math.min(PAGE_SIZE, most - whole.items.length);
    const page = await get(route, { query: { ...query, limit, cursor: whole.next_cursor }, signal });
    whole = { ...page, ...whole, items: [...whole.items, ...page.items], next_cursor: page.next_cursor };
  }
  return whole;
}
