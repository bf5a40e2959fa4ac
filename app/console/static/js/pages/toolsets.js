// The toolsets that people have stored: one's own, and those that colleagues share.

import { get, list, path, request } from "../lib/api.js";
import { announce, fill, h, lazyDetails, redrawer } from "../lib/dom.js";
import { liveTime } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { session } from "../lib/session.js";
import { thisTab } from "../lib/storage.js";
import { act, button, problemLine } from "../parts/controls.js";
import { toolList } from "../parts/tool-list.js";
import { toolsetForm } from "../parts/toolset-form.js";

const KINDS = { http: "HTTP tools", openapi: "OpenAPI", mcp: "MCP server" };
const SIGNING_IN = "signing-in";
const returnAddress = (issuer) => `${new URL("console/signed-in/", location.href)}${issuer}`;

async function beginSignIn(name) {
  const body = { redirect_uri: returnAddress("{issuer_hash}") };
  const { url } = await request("POST", path`toolsets/${name}/sign-in`, { body });
  if (!/^https?:\/\//.test(url)) throw new Error("The server's sign-in page has no web address.");
  thisTab.set(SIGNING_IN, name);
  location.assign(url);
}

/** Only in the tab that began it, so that a link cannot finish one. */
async function finishSignIn(query) {
  const name = thisTab.get(SIGNING_IN);
  thisTab.clear(SIGNING_IN);
  history.replaceState(null, "", "#/toolsets");
  if (!name) throw new Error("No sign-in was begun in this tab. Press Sign in again.");
  const body = { callback_url: `${returnAddress(query.get("issuer"))}?${query.get("answer")}` };
  await request("POST", path`toolsets/${name}/sign-in/finish`, { body });
  announce(`Signed in to ${name}`);
}

export async function toolsetsPage({ query, signal }) {
  const title = "Your toolsets";
  const page = (...parts) => ({
    title,
    element: h("div.scroller", null, h("div.column.page", null, h("h1", null, title), parts)),
  });
  const hosts = (await get("me", { signal })).stored_toolset_hosts;
  if (!hosts.length) {
    return page(h("p.notice", null, "They are off until the config has ", h("code", null, "stored_toolsets"), "."));
  }

  const [cards, editor, problem] = [h("div.stack", { tabindex: -1 }), h("div"), problemLine()];
  const change = (action) => act(cards, problem, () => action().finally(load));
  let deleting = null;

  function closeEditor() {
    fill(editor, session.has("ask") && button(".primary", "Add a toolset", () => openEditor()));
  }

  function openEditor(toolset) {
    const taken = known.filter(({ owner }) => owner === session.me.name).map(({ name }) => name);
    const done = async () => {
      closeEditor();
      cards.focus();
      await load();
    };
    fill(editor, toolsetForm({ toolset, hosts, taken, done }));
    editor.querySelector(toolset ? "textarea" : "input").focus();
  }

  function askToDelete(key) {
    deleting = key;
    draw(known, deleting);
    cards.focus({ preventScroll: true });
  }

  function actions({ name, owner, signs_in, unavailable }) {
    const [route, key, isOwn] = [path`toolsets/${name}`, `${name}/${owner}`, owner === session.me.name];
    const remove = async () => {
      await request("DELETE", route, { query: { owner } });
      deleting = null;
      announce("Deleted");
    };
    if (deleting === key) {
      return [
        h("span", null, "Its credentials go with it, and its pending calls will not run."),
        button(".danger.acts", `Delete ${name}`, () => change(remove)),
        button("", "Keep", () => askToDelete(null)),
      ];
    }
    const signIn = () => act(cards, problem, () => beginSignIn(name));
    return [
      isOwn && signs_in && button(".acts", unavailable ? "Sign in" : "Sign in again", signIn),
      isOwn && button("", "Edit", () => act(cards, problem, async () => openEditor(await get(route, { signal })))),
      (isOwn || session.has("admin")) && button("", "Delete", () => askToDelete(key)),
    ];
  }

  function card(toolset) {
    const { name, owner, shared, kind, origin, description, tools, notices, unavailable, updated_at } = toolset;
    const count = h("summary", null, icon("chevron"), `${tools.length} ${tools.length === 1 ? "tool" : "tools"}`);
    return h(
      "section.stack.toolset",
      { "aria-label": name },
      h("div.spread", null, h("h2", null, name), h("span.status.quiet", null, shared ? "Shared" : "Private")),
      description && h("p", null, description),
      h("p.muted", null, `${KINDS[kind]} at ${origin}. Saved by ${owner}, `, liveTime(updated_at)),
      unavailable && h("p.notice.bad", null, h("strong", null, "Unavailable. "), unavailable),
      notices.map((notice) => h("p.notice", null, notice)),
      tools.length > 0 && lazyDetails("details", count, () => toolList(tools)),
      h("div.actions", null, actions(toolset)),
    );
  }

  let known = [];
  const draw = redrawer(cards, (items) => (items.length ? items.map(card) : h("p.muted", null, "There are none yet.")));

  async function load() {
    known = (await list("toolsets", { signal })).items;
    draw(known, deleting);
  }

  await (query.has("answer") ? change(() => finishSignIn(query)) : load());
  closeEditor();
  const about = `Connect an API or an MCP server with your own credentials. It may be on ${hosts.join(", ")}.`;
  return page(h("p.muted", null, about), editor, problem, cards);
}
