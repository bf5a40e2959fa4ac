// Navigation, recent conversations, the theme and who is signed in.

import { path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { liveTime } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { overview } from "../lib/overview.js";
import { session } from "../lib/session.js";
import { thisDevice } from "../lib/storage.js";
import { button } from "./controls.js";
import { statusBadge } from "./status.js";

export const PLACES = [
  { href: "#/", label: "New question", symbol: "plus", key: "n" },
  { href: "#/approvals", label: "Approvals", symbol: "inbox", key: "a" },
  { href: "#/journal", label: "Journal", symbol: "journal", key: "j" },
  { href: "#/schedules", label: "Schedules", symbol: "clock", key: "s" },
  { href: "#/tools", label: "Tools", symbol: "tools", key: "t" },
];

export const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "Inquest");

export function conversationLink({ id, title, updated_at, latest_turn }) {
  const state = h("span.state", null, latest_turn && statusBadge(latest_turn.status), liveTime(updated_at));
  return h("a.conversation-link", { href: path`#/conversations/${id}`, title }, h("span.title", null, title), state);
}

/** The number of things that need a person; empty when there are none. */
export function waitingCount(signal) {
  const element = h("span.count");
  overview.watch(() => (element.textContent = overview.waiting || ""), signal);
  return element;
}

export function applyTheme() {
  document.documentElement.dataset.theme = thisDevice.get("theme") ?? "auto";
}

function themePicker() {
  const themes = { auto: "System theme", light: "Light", dark: "Dark" };
  const picker = h(
    "select",
    { "aria-label": "Theme" },
    Object.entries(themes).map(([value, label]) => h("option", { value }, label)),
  );
  picker.value = document.documentElement.dataset.theme;
  picker.addEventListener("change", () => {
    thisDevice.set("theme", picker.value);
    document.documentElement.dataset.theme = picker.value;
  });
  return picker;
}

export function sidebar(signal) {
  const place = ({ href, label, symbol, key }) =>
    h(
      "a",
      { href, "aria-keyshortcuts": key },
      icon(symbol),
      label,
      symbol === "inbox" && waitingCount(signal),
      h("kbd", { "aria-hidden": "true" }, key),
    );
  const conversations = h("ul");
  const older = button(".link", "Show older", () => overview.showOlder(), { hidden: true });
  const none = h("p.muted", { hidden: true }, "None yet.");
  const { name, roles, keyless } = session.me;
  const who = h("span.who", { title: `Roles: ${roles.join(", ")}` }, keyless ? "No sign-in" : name);
  const element = h(
    "nav.sidebar",
    { id: "sidebar", "aria-label": "Main" },
    brand(),
    h("div.places", null, PLACES.map(place)),
    h("div.conversations", null, h("h2", null, "Conversations"), none, conversations, older),
    h("footer", null, who, !keyless && button(".link", "Sign out", () => session.signOut()), themePicker()),
  );

  let current;
  function mark(href = current) {
    current = href;
    for (const link of element.querySelectorAll("a:not(.brand)")) link.ariaCurrent = link.hash === href ? "page" : null;
  }

  let rows = new Map();
  overview.watch(() => {
    const { items, next_cursor } = overview.conversations;
    const keyed = items.map((item) => [JSON.stringify(item), item]);
    rows = new Map(keyed.map(([key, item]) => [key, rows.get(key) ?? h("li", null, conversationLink(item))]));
    fill(conversations, [...rows.values()]);
    none.hidden = items.length > 0;
    older.hidden = !next_cursor;
    mark();
  }, signal);
  return { element, mark };
}
