// A conversation's turns. Only the latest, a linked one and any with an unknown outcome load their steps unasked.

import { get, list, path, request } from "../lib/api.js";
import { latestAttempts } from "../lib/attempts.js";
import { h } from "../lib/dom.js";
import { overview } from "../lib/overview.js";
import { scrollFollower } from "../lib/scrolling.js";
import { session } from "../lib/session.js";
import { unlessAborted } from "../lib/waiting.js";
import { composer } from "../parts/composer.js";
import { act, button, problemLine } from "../parts/controls.js";
import { rememberedApprovals } from "../parts/remembered.js";
import { TurnView } from "../parts/turn.js";

const STOP_WARNING = "A write may be running. Stopping cannot undo it, and its outcome will be unknown. Stop anyway?";
const CALLS_NOT_YET_SEEN = 50;
const DELETE_WARNING = "Delete this conversation? Its tool calls stay in the journal.";

export async function turnPage({ id, signal }) {
  const turn = await get(path`turns/${id}`, { signal });
  return conversationPage({ id: turn.conversation_id, signal, linkedTurn: turn.id });
}

export async function conversationPage({ id, signal, linkedTurn }) {
  const load = () => get(path`conversations/${id}`, { query: { messages: "false" }, signal });
  const [conversation, models] = await Promise.all([load(), list("models", { signal })]);
  const views = new Map();
  const latest = () => [...views.values()].at(-1);
  const turns = h("div.turns");
  const problem = problemLine();

  const stop = button(".stop.acts", "Stop", () =>
    act(stop, problem, async () => {
      const view = latest();
      // Asked afresh, since no event tells that a write has started. One that is next in line may start meanwhile.
      const calls = await latestAttempts(
        { turn_id: view.turn.id },
        { signal, most: view.timeline.openCalls.length + CALLS_NOT_YET_SEEN },
      );
      const risky = view.status === "paused" ? ["running"] : ["running", "approved"];
      if (calls.some(({ effect, status }) => effect === "write" && risky.includes(status)) && !confirm(STOP_WARNING))
        return;
      await request("POST", path`turns/${view.turn.id}/cancel`);
      view.wake();
    }),
  );
  const remove = button(".link", "Delete", () => {
    if (!confirm(DELETE_WARNING)) return;
    act(remove, problem, async () => {
      await request("DELETE", path`conversations/${id}`);
      overview.refresh();
      location.hash = "#/";
    });
  });
  const box = composer({
    conversationId: id,
    models: models.items,
    model: conversation.turns.at(-1)?.model,
    label: "Ask a follow-up",
    extra: stop,
    signal,
    started(turn) {
      add([turn]);
      followLatest();
    },
  });

  function followLatest() {
    follower.keep(() => turns.querySelector(".approval") ?? latest().element.querySelector(".unsettled"));
  }

  function showControls() {
    const view = latest();
    const busy = Boolean(view && !view.ended);
    box.setBusy(busy);
    stop.hidden = !busy || !session.has("ask");
    remove.hidden = busy || !session.owns(conversation.requested_by);
  }

  function add(found) {
    for (const turn of found.filter((turn) => !views.has(turn.id))) {
      const view = new TurnView(turn, signal);
      view.addEventListener("status", showControls);
      view.addEventListener("decided", followLatest);
      views.set(turn.id, view);
      turns.append(view.element);
    }
    latest()?.open();
    showControls();
  }

  add(conversation.turns);
  views.get(linkedTurn)?.open();
  overview.watch(() => {
    for (const attempt of overview.unsettled.items) views.get(attempt.turn_id)?.open();
    const listed = overview.conversations.items.find((item) => item.id === conversation.id)?.latest_turn;
    if (listed && !views.has(listed.id)) load().then((fresh) => add(fresh.turns), unlessAborted);
  }, signal);

  const journal = h("a", { href: path`#/journal?conversation_id=${id}` }, "Journal");
  const content = h("div.column", null, rememberedApprovals(id, signal), turns);
  const scroller = h("div.scroller", null, content);
  const follower = scrollFollower(scroller, content, signal);
  const element = h(
    "div.conversation",
    null,
    h(
      "header.bar",
      null,
      h("h1", { title: conversation.title }, conversation.title),
      h("div.links", null, journal, remove),
    ),
    scroller,
    h("div.dock", null, h("div.column", null, problem, session.has("ask") && box.element)),
  );

  /** Opens at what matters most: whatever needs a person, else the answer, else the latest news. */
  function shown() {
    const { ended, element } = views.get(linkedTurn) ?? latest();
    if (ended) follower.keep(() => element.querySelector(".unsettled") ?? element.querySelector(".outcome"));
    else followLatest();
  }
  return { title: conversation.title, element, conversationId: conversation.id, shown };
}
