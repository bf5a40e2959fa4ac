// Tools, each with what it does and whether it can change things.

import { h } from "../lib/dom.js";

function toolRow({ name, description, effect }) {
  const badge = h(
    `span.status.${effect === "read" ? "quiet" : "waiting"}`,
    null,
    effect === "read" ? "Reads" : "Can change things",
  );
  return h("li", null, h("div", null, h("code.name", null, name), h("p.muted", null, description)), badge);
}

export const toolList = (tools) => h("ul.rows", null, tools.map(toolRow));
