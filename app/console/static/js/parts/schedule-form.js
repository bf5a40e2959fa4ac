// Makes a schedule or edits one. It leaves alone the options that only the API sets.

import { path, request } from "../lib/api.js";
import { announce, h } from "../lib/dom.js";
import { drafted, drafts } from "../lib/storage.js";
import { act, button, checkbox, field, form, problemLine } from "./controls.js";

export const INTERVAL_UNITS = { day: 86400, hour: 3600, minute: 60, second: 1 };

/** The count and the largest unit that give these seconds exactly. */
export function interval(seconds) {
  const [unit, size] = Object.entries(INTERVAL_UNITS).find(([, size]) => seconds % size === 0);
  return [seconds / size, unit];
}

export function scheduleForm(schedule, done) {
  const draft = `schedule.${schedule?.id ?? "new"}.`;
  const kept = (name, input, initial) => drafted(input, draft + name, initial);
  const select = (options) =>
    h(
      "select",
      null,
      options.map(([value, label]) => h("option", { value }, label)),
    );
  const code = () => h("input.mono", { autocapitalize: "off", spellcheck: "false" });
  const [amount, unitName] = interval(schedule?.every_seconds ?? 3600);

  const name = kept("name", h("input", { required: true, maxlength: 200 }), schedule?.name);
  const ask = kept("ask", h("textarea", { required: true, rows: 2 }), schedule?.ask);
  const kinds = Object.entries({ interval: "At an interval", cron: "At set times" });
  const kind = kept("kind", select(kinds), schedule?.cron ? "cron" : "interval");
  const every = kept("every", h("input", { inputmode: "decimal" }), amount);
  const unit = kept("unit", select(Object.keys(INTERVAL_UNITS).map((key) => [key, `${key}s`])), unitName);
  const cron = kept("cron", code(), schedule?.cron ?? "0 9 * * mon-fri");
  const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const timezone = kept("timezone", code(), schedule?.cron ? schedule.timezone : ownZone);
  const check = kept("check", h("input", { type: "checkbox" }), schedule?.check ?? true);
  const problem = problemLine();

  const fields = {
    interval: [field("Every", every), field("Unit", unit)],
    cron: [field("Cron expression", cron), field("Time zone", timezone)],
  };
  function showKind() {
    for (const [key, pair] of Object.entries(fields)) for (const label of pair) label.hidden = key !== kind.value;
  }
  kind.addEventListener("change", showKind);
  showKind();

  function timing() {
    if (kind.value === "cron") return { cron: cron.value.trim(), timezone: timezone.value.trim() };
    if (!(every.value > 0)) throw new Error("Every: give a number above zero.");
    return { every_seconds: Math.round(every.value * INTERVAL_UNITS[unit.value]) };
  }

  function close() {
    drafts.clear(draft);
    return done();
  }

  const save = () =>
    act(element, problem, async () => {
      const body = { name: name.value.trim(), ask: ask.value, check: check.checked, ...timing() };
      await (schedule
        ? request("PATCH", path`schedules/${schedule.id}`, { body })
        : request("POST", "schedules", { body }));
      announce("Saved");
      await close();
    });

  const element = form(
    ".stack",
    save,
    field("Name", name),
    field("Question", ask),
    h("div.timing", null, field("Runs", kind), Object.values(fields)),
    checkbox("A check: each run ends with pass or fail", check),
    !schedule && h("p.muted", null, "It runs as you. A call that needs approval is refused, since nobody is there."),
    h("div.actions", null, h("button.primary.acts", null, "Save"), button("", "Cancel", close)),
    problem,
  );
  return element;
}
