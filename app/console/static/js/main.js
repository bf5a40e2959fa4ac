import { connection, get } from "./lib/api.js";
import { session } from "./lib/session.js";
import { guardPresses } from "./lib/steadiness.js";
import { signIn } from "./pages/sign-in.js";
import { applyTheme } from "./parts/sidebar.js";
import { problemPage, runShell } from "./shell.js";

// A single failed request is not worth alarming anyone.
const OFFLINE_GRACE_MS = 1500;

function showOutages(banner) {
  let timer = null;
  connection.addEventListener("offline", () => (timer ??= setTimeout(() => (banner.hidden = false), OFFLINE_GRACE_MS)));
  connection.addEventListener("online", () => {
    clearTimeout(timer);
    timer = null;
    banner.hidden = true;
  });
}

async function run(root) {
  try {
    session.begin(await get("me"));
  } catch (error) {
    if (error.status !== 401) return root.replaceChildren(problemPage(error).element);
    await signIn(root);
  }
  for (;;) {
    const signedIn = new AbortController();
    runShell(root, signedIn.signal);
    await new Promise((resolve) => connection.addEventListener("unauthenticated", resolve, { once: true }));
    signedIn.abort();
    await signIn(root);
  }
}

applyTheme();
showOutages(document.getElementById("offline"));
guardPresses(document.getElementById("ignored"));
run(document.getElementById("app"));
