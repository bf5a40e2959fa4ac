// The inbox: calls to approve, and unknown outcomes to settle.

import { get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { overview } from "../lib/overview.js";
import { approvalCard } from "../parts/approval.js";
import { rememberedApprovals } from "../parts/remembered.js";
import { settlementCard } from "../parts/settlement.js";

const TITLE_CHARS = 100;

/** Says which incident a card belongs to. */
function context({ turn_id, conversation_id, requested_by }, signal) {
  const title = overview.conversations.items.find(({ id }) => id === conversation_id)?.title;
  const link = h("a", { href: path`#/turns/${turn_id}` }, title ?? "Open the turn");
  if (!title) {
    get(path`turns/${turn_id}`, { signal }).then(
      ({ ask }) => (link.textContent = ask.split("\n")[0].slice(0, TITLE_CHARS)),
      () => link.replaceWith("Its conversation is gone"),
    );
  }
  return h("p.context", null, link, h("span.muted", null, ` · asked by ${requested_by}`));
}

/** A card that is done with keeps its place and size, so that no other Approve button moves under the pointer. */
function close(card, verdict, item) {
  if (card.classList.contains("closed")) return;
  const controls = card.querySelector(":scope > .stack");
  const hadFocus = card.contains(document.activeElement);
  controls.style.minHeight = `${controls.offsetHeight}px`;
  card.classList.add("closed");
  card.querySelector(":scope > header > .muted")?.remove();
  fill(
    controls,
    h("p", null, h("strong", null, verdict), " ", h("a", { href: path`#/turns/${item.turn_id}` }, "Follow the turn")),
  );
  if (hadFocus) card.focus({ preventScroll: true });
}

export function approvalsPage({ signal }) {
  const cards = new Map();
  const queue = h("div.stack");
  const more = h("p.muted", { hidden: true }, "More are waiting. They appear as these are decided.");
  const empty = h(
    "div.empty",
    { hidden: true },
    icon("check"),
    h("h2", null, "Nothing needs you"),
    h("p.muted", null, "Calls that wait for approval appear here, as do writes whose outcome is unknown."),
  );

  function newCard(item) {
    if (item.status === "outcome_unknown") return settlementCard(item, context(item, signal));
    const card = approvalCard(item, {
      context: context(item, signal),
      decided: (approved) => close(card, approved ? "Approved." : "Denied.", item),
    });
    return card;
  }

  overview.watch(() => {
    const items = [...overview.unsettled.items, ...overview.approvals.items];
    const waiting = new Map(items.map((item) => [`${item.status} ${item.turn_id} ${item.tool_call_id}`, item]));
    for (const [key, item] of waiting) {
      if (!cards.has(key)) cards.set(key, [queue.appendChild(newCard(item)), item]);
    }
    for (const [key, [card, item]] of cards) {
      if (waiting.has(key) || card.ariaBusy === "true" || card.classList.contains("settled")) continue;
      close(
        card,
        item.status
          ? "Someone else settled this."
          : "This no longer waits: it was decided elsewhere, stopped, or it expired.",
        item,
      );
    }
    empty.hidden = cards.size > 0;
    more.hidden = !(overview.approvals.next_cursor || overview.unsettled.next_cursor);
  }, signal);

  const page = h(
    "div.column.page",
    null,
    h("h1", null, "Approvals"),
    empty,
    queue,
    more,
    rememberedApprovals(undefined, signal),
  );
  return { title: "Approvals", element: h("div.scroller", null, page) };
}
