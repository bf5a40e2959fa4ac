// Every call the model made, newest first. The filters live in the address, so a view can be shared and reloaded.

import { get, path, send } from "../lib/api.js";
import { shownStatus, wasRemembered } from "../lib/attempts.js";
import { fill, h, lazyDetails } from "../lib/dom.js";
import { count, dateTime, duration } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { visible } from "../lib/json.js";
import { scrollByScript } from "../lib/steadiness.js";
import { attemptDetails } from "../parts/attempt.js";
import { act, button, download, field, form, problemLine } from "../parts/controls.js";
import { fileList } from "../parts/files.js";
import { settlementCard } from "../parts/settlement.js";
import { ATTEMPT_STATUSES, statusBadge } from "../parts/status.js";
import { undoControl } from "../parts/undo.js";

const PAGE_SIZE = 50;
const TIMES = ["since", "until"];
const SCOPES = { conversation_id: "one conversation", turn_id: "one turn" };

function details(attempt, signal) {
  const more = {
    Effect: attempt.effect && `${attempt.effect}${attempt.toolset ? `, from ${attempt.toolset}` : ""}`,
    "Times started": attempt.executions,
    Turn: [h("a", { href: path`#/turns/${attempt.turn_id}` }, "Open the turn"), `, asked by ${attempt.requested_by}`],
    Undoes: attempt.undoes && h("code", null, attempt.undoes),
    Attempt: h("code", null, attempt.id),
    Trace: attempt.trace_id && h("code", null, attempt.trace_id),
  };
  return [
    attempt.status === "outcome_unknown" && settlementCard(attempt),
    attemptDetails(attempt, more),
    fileList(attempt.artifacts, signal),
    undoControl(attempt, signal),
  ];
}

function people(attempt) {
  const { requested_by, decided_by, approvals, status, effect, executions } = attempt;
  if (wasRemembered(attempt)) return `${requested_by} → remembered`;
  if (!decided_by) return effect === "write" && executions ? `${requested_by} → unasked` : requested_by;
  const deciders = status !== "denied" && approvals.length ? approvals.map(({ by }) => by) : [decided_by];
  return `${requested_by} → ${deciders.join(", ")}`;
}

function row(attempt, signal) {
  const summary = h(
    "summary",
    null,
    h("time.when", { datetime: attempt.created_at }, dateTime(attempt.created_at)),
    statusBadge(shownStatus(attempt)),
    h("code.name", null, visible(attempt.tool_name)),
    h("span.description", null, attempt.settlement && "Settled · ", visible(attempt.description)),
    h("span.who", null, people(attempt)),
    h("span.took", null, duration(attempt.duration_ms)),
    icon("chevron"),
  );
  const body = () => {
    const [element, problem] = [h("div.details.stack"), problemLine()];
    act(element, problem, async () =>
      fill(element, details(await get(path`tool-call-attempts/${attempt.id}`, { signal }), signal)),
    );
    return fill(element, problem);
  };
  return h("li.call", { "data-status": attempt.status, "data-id": attempt.id }, lazyDetails("details", summary, body));
}

/** The address and the API have UTC; the input has local time. */
function localInput(iso) {
  const time = new Date(iso ?? NaN);
  return isNaN(time) ? "" : new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function journalPage({ query, signal }) {
  const statuses = Object.entries(ATTEMPT_STATUSES).map(([value, [label]]) => h("option", { value }, label));
  const text = () => h("input", { autocapitalize: "off", spellcheck: "false" });
  const inputs = {
    tool_name: text(),
    status: h("select", null, h("option", { value: "" }, "Any"), statuses),
    person: text(),
    since: h("input", { type: "datetime-local" }),
    until: h("input", { type: "datetime-local" }),
  };
  for (const [name, input] of Object.entries(inputs)) {
    input.value = TIMES.includes(name) ? localInput(query.get(name)) : (query.get(name) ?? "");
  }
  const scopes = Object.keys(SCOPES).filter((name) => query.get(name));

  const rows = h("ul.journal");
  const tally = h("p.muted", { role: "status" });
  const problem = problemLine();
  const older = button("", "Show older", () => act(older, problem, loadPage), { hidden: true });
  let filters, cursor, search, isInPlace;

  async function loadPage() {
    const query = { ...filters, order: "desc", results: false, limit: PAGE_SIZE, cursor };
    const page = await get("tool-call-attempts", { query, signal: AbortSignal.any([signal, search.signal]) });
    fill(
      rows,
      cursor && [...rows.children],
      page.items.map((attempt) => row(attempt, signal)),
    );
    cursor = page.next_cursor;
    older.hidden = !cursor;
    const none = Object.keys(filters).length
      ? "No call matches these filters."
      : "No calls yet. Every call the model makes is recorded here, even one that never runs.";
    tally.textContent = rows.children.length
      ? `${cursor ? "The latest " : ""}${count(rows.children.length, "call")}`
      : none;
  }

  function typedFilters() {
    const typed = Object.entries(inputs)
      .map(([name, input]) => [name, input.value.trim()])
      .filter(([, value]) => value);
    const inUtc = typed.map(([name, value]) => [name, TIMES.includes(name) ? new Date(value).toJSON() : value]);
    return Object.fromEntries([...scopes.map((name) => [name, query.get(name)]), ...inUtc]);
  }

  /** Notes the place in the history's entry, for Back and for a reload. */
  function notePlace() {
    if (signal.aborted || !isInPlace) return;
    const { top } = scroller.getBoundingClientRect();
    const first = [...rows.children].find((row) => row.getBoundingClientRect().bottom > top);
    const open = [...rows.querySelectorAll("li:has(> details[open])")].map((row) => row.dataset.id);
    const place = {
      count: rows.children.length,
      open,
      first: first?.dataset.id,
      offset: first?.getBoundingClientRect().top,
    };
    history.replaceState(scroller.scrollTop || open.length ? place : null, "");
  }

  async function returnTo(place) {
    await loadPage();
    if (!place) return;
    const find = (id) => [...rows.children].find((row) => row.dataset.id === id);
    // Newer calls may have pushed it onto a later page.
    while (cursor && rows.children.length < place.count + (find(place.first) ? 0 : PAGE_SIZE)) await loadPage();
    for (const id of place.open) find(id)?.firstChild.setAttribute("open", "");
    const first = find(place.first);
    if (first) scrollByScript(() => (scroller.scrollTop += first.getBoundingClientRect().top - place.offset));
  }

  function apply(place = null) {
    filters = typedFilters();
    isInPlace = false;
    history.replaceState(place, "", `#/journal?${new URLSearchParams(filters)}`.replace(/\?$/, ""));
    search?.abort();
    search = new AbortController();
    cursor = null;
    older.hidden = true;
    problem.textContent = "";
    returnTo(place).then(
      () => (isInPlace = true),
      (error) => {
        if (error.name === "AbortError") return;
        problem.textContent = error.message;
        tally.textContent = "";
        fill(rows);
      },
    );
  }

  const exporter = button("", "Export", () =>
    act(exporter, problem, async () => {
      // What is typed counts, and the list shows the same calls as the file.
      if (JSON.stringify(typedFilters()) !== JSON.stringify(filters)) apply();
      const response = await send("tool-call-attempts/export", { query: filters, signal });
      download("inquest-journal.jsonl", await response.blob());
    }),
  );
  exporter.title = "Every call that matches the filters, as JSON Lines";
  const labels = { tool_name: "Tool", status: "Status", person: "Person", since: "From", until: "Before" };
  const fields = Object.entries(labels).map(([name, label]) => field(label, inputs[name]));
  const filterForm = form(".filters", () => apply(), fields, h("button", null, "Apply"));
  inputs.status.addEventListener("change", () => apply());
  apply(history.state);

  const scope =
    scopes.length > 0 &&
    h("p.notice", null, `Only the calls of ${SCOPES[scopes.at(-1)]}. `, h("a", { href: "#/journal" }, "Show all"));
  const page = h(
    "div.column.wide.page",
    null,
    h("header.spread", null, h("h1", null, "Journal"), exporter),
    scope,
    filterForm,
    problem,
    tally,
    rows,
    older,
  );
  const scroller = h("div.scroller", { onscrollend: notePlace, onclick: notePlace }, page);
  rows.addEventListener("toggle", notePlace, true);
  return { title: "Journal", element: scroller };
}
