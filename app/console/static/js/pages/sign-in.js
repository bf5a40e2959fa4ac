import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { act, checkbox, field, form, problemLine } from "../parts/controls.js";
import { brand } from "../parts/sidebar.js";

/** Shows the form in `root` until a key is accepted. The address and all drafts stay, for the same person. */
export function signIn(root) {
  return new Promise((resolve) => {
    const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
    const keep = h("input", { type: "checkbox" });
    const problem = problemLine();
    if (session.key) problem.textContent = "Your key or token is no longer accepted. Sign in again to go on.";

    async function submit() {
      const typed = key.value.trim().replace(/^Bearer\s+/i, "");
      if (!/^[ -~]+$/.test(typed)) throw new Error("A key has only printable ASCII characters. Check what was pasted.");
      session.key = typed;
      session.begin(await request("GET", "me"));
      session.keepOnThisDevice(keep.checked);
      resolve();
    }

    const element = form(
      ".sign-in.stack",
      () => act(element, problem, submit),
      brand(),
      h("h1", null, "Sign in"),
      field("API key or token", key),
      checkbox("Stay signed in on this device", keep),
      h("button.primary", null, "Sign in"),
      problem,
      h(
        "p.muted",
        null,
        "Whoever runs this server issues keys, under ",
        h("code", null, "auth.keys"),
        " in its config file.",
      ),
    );
    document.title = "Sign in · Inquest";
    root.replaceChildren(h("main.centred", null, element));
    key.focus();
  });
}
