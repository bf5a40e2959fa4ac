// Model text as elements. markdown-it only parses; the elements come from the lists below, never from an HTML string.

import markdownit from "../../vendor/markdown-it/markdown-it.esm.min.mjs";
import { fill, h } from "./dom.js";
import { visible } from "./json.js";

const parser = markdownit({ html: false, linkify: true, breaks: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

const PLAIN_TAGS = new Set("p ul li blockquote em strong s table thead tbody tr".split(" "));
const HEADINGS = { h1: "h3", h2: "h3", h3: "h4", h4: "h5", h5: "h6", h6: "h6" };

/** Redraws only the blocks that changed, so that a selection survives while text streams in. */
export function showMarkdown(element, text) {
  const blocks = [...build(parser.parse(text, {})).childNodes];
  const old = [...element.childNodes];
  return fill(
    element,
    blocks.map((block, index) => (block.isEqualNode(old[index]) ? old[index] : block)),
  );
}

export const markdown = (text) => showMarkdown(h("div.markdown"), text);

function build(tokens) {
  const open = [new DocumentFragment()];
  for (const token of tokens) {
    if (token.hidden) continue;
    if (token.nesting === 1) open.push(container(token));
    else {
      const node = token.nesting === -1 ? finished(open.pop()) : leaf(token);
      open.at(-1).append(node);
    }
  }
  return open[0];
}

function container(token) {
  const { tag } = token;
  if (tag === "a") return link(token.attrGet("href"));
  if (tag === "ol") return h("ol", { start: token.attrGet("start") });
  if (tag === "th" || tag === "td") return h(tag, { "data-align": token.attrGet("style")?.split(":")[1] });
  return h(HEADINGS[tag] ?? (PLAIN_TAGS.has(tag) ? tag : "span"));
}

function link(href) {
  if (!/^https?:\/\//i.test(href) || !URL.canParse(href)) return h("span");
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" });
}

function finished(element) {
  if (element.tagName === "TABLE") return h("div.scrolls", { tabindex: 0 }, element);
  if (element.tagName !== "A" || element.textContent.startsWith(`${element.origin}/`)) return element;
  // A label must not disguise where its link leads.
  return h("span", null, element, h("span.muted", null, ` (${element.host})`));
}

function leaf(token) {
  switch (token.type) {
    case "inline":
      return build(token.children);
    case "code_inline":
      return h("code", null, visible(token.content));
    case "code_block":
    case "fence":
      return h("pre", null, visible(token.content.replace(/\n$/, "")));
    case "softbreak":
    case "hardbreak":
      return h("br");
    case "hr":
      return h("hr");
    case "image":
      // Loading it would send whatever the model put into its address to whoever owns the host.
      return h("span.muted", null, `[image not loaded: ${token.content || token.attrGet("src")}]`);
    default:
      return token.content;
  }
}
