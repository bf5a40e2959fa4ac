// The form that adds or edits a stored toolset. A credential is never kept as a draft.

import { path, request } from "../lib/api.js";
import { announce, fill, h } from "../lib/dom.js";
import { parseJson, showJson } from "../lib/json.js";
import { session } from "../lib/session.js";
import { act, button, checkbox, field, form, problemLine } from "./controls.js";

const CREDENTIAL = /\{\{\s*credentials\.(\w+)\s*\}\}/g;

function examples(host) {
  const origin = `https://${host.replace("*", "api")}`;
  const headers = { Authorization: "Bearer {{ credentials.token }}" };
  const http = { url: `${origin}/tickets/{{ id }}`, headers };
  return {
    "MCP server": { trust_annotations: true, config: { url: `${origin}/mcp`, headers } },
    "MCP server with a sign-in": { trust_annotations: true, config: { url: `${origin}/mcp`, oauth: {} } },
    OpenAPI: { openapi: { url: `${origin}/openapi.json`, base_url: origin, headers, operations: ["GET /tickets*"] } },
    "HTTP tools": { tools: [{ name: "ticket", description: "Read one ticket", effect: "read", http }] },
  };
}

function definitionIn(text) {
  let definition;
  try {
    definition = parseJson(text);
  } catch (error) {
    throw new Error(`The definition is not JSON: ${error.message}`);
  }
  if (definition?.constructor !== Object) throw new Error("The definition must be a JSON object.");
  return definition;
}

/** With no `toolset` it adds one, under a name that is not `taken`. */
export function toolsetForm({ toolset, hosts, taken, done }) {
  const starts = examples(hosts[0]);
  const name = h("input", { required: true, value: toolset?.name, readonly: Boolean(toolset), autocomplete: "off" });
  const start = h(
    "select",
    { onchange: () => write(starts[start.value]) },
    Object.keys(starts).map((label) => h("option", null, label)),
  );
  const text = h("textarea.mono", { rows: 14, spellcheck: "false", oninput: showCredentials });
  const shared = h("input", { type: "checkbox", checked: toolset?.shared });
  const [credentials, problem, inputs] = [h("div.stack"), problemLine(), new Map()];
  const used = () => [...new Set([...text.value.matchAll(CREDENTIAL)].map((found) => found[1]))];

  function write(definition) {
    text.value = showJson(definition);
    showCredentials();
  }

  function showCredentials() {
    for (const key of used().filter((key) => !inputs.has(key))) {
      const placeholder = toolset?.credential_names.includes(key) && "Kept, if the host is the same";
      const input = h("input", { type: "password", autocomplete: "new-password", placeholder });
      inputs.set(key, { input, element: field(`Credential: ${key}`, input) });
    }
    fill(
      credentials,
      used().map((key) => inputs.get(key).element),
    );
  }

  async function save() {
    const chosen = name.value.trim();
    if (!toolset && taken.includes(chosen)) throw new Error(`You already have a toolset named ${chosen}.`);
    const given = used().map((key) => [key, inputs.get(key).input.value]);
    const body = {
      ...definitionIn(text.value),
      credentials: Object.fromEntries(given.filter(([, value]) => value)),
      shared: session.has("approve") && shared.checked,
    };
    await request("PUT", path`toolsets/${chosen}`, { body });
    announce("Saved");
    await done();
  }

  const element = form(
    ".stack.toolset",
    () => act(element, problem, save),
    h("h2", null, toolset ? `Edit ${toolset.name}` : "A new toolset"),
    field("Name", name),
    !toolset && field("Start from", start),
    field("Definition, as JSON", text),
    credentials,
    session.has("approve") && checkbox("Share it: everyone's turns then use your credentials", shared),
    toolset && h("p.muted", null, "Saving reads its tools anew, and its pending calls will not run."),
    problem,
    h("div.actions", null, h("button.primary.acts", { type: "submit" }, "Save"), button("", "Cancel", done)),
  );
  write(toolset?.definition ?? starts[start.value]);
  return element;
}
