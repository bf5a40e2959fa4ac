// What this caller's turns can use, and why a toolset cannot be used.

import { list } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { toolList } from "../parts/tool-list.js";

export async function toolsPage({ signal }) {
  const { items, toolsets } = await list("tools", { signal });
  const group = ({ name, available, reason }) => {
    const tools = items.filter((tool) => tool.toolset === name);
    if (available && !tools.length) return null;
    const body = available ? toolList(tools) : h("p.notice.bad", null, h("strong", null, "Unavailable. "), reason);
    return h("section.stack", null, h("h2", null, name), body);
  };
  const none = h(
    "p.notice",
    null,
    "There are no tools, so the model can only answer from what it knows. Add some under ",
    h("code", null, "toolsets"),
    " or ",
    h("code", null, "mcp_servers"),
    " in the config file.",
  );
  const runners = h(
    "p.muted",
    null,
    "Tools in other networks come from ",
    h("a", { href: "#/runners" }, "runners"),
    ".",
  );
  const own = session.me.stored_toolset_hosts.length > 0 && h("a", { href: "#/toolsets" }, "Your toolsets");
  const heading = h("div.spread", null, h("h1", null, "Tools"), own);
  const page = h("div.column.page", null, heading, runners, !items.length && none, toolsets.map(group));
  return { title: "Tools", element: h("div.scroller", null, page) };
}
