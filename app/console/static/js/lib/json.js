// An approver must see, and send back, exactly the arguments that will run.

const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** As JSON.parse, but an integer too large for a double, such as an id, keeps its digits. */
export function parseJson(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, context) =>
    /^-?\d+$/.test(context?.source) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value,
  );
}

/** Spells out characters that would hide or reorder text, as JSON does. */
export function visible(text) {
  const spell = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(INVISIBLE, (character) => character.split("").map(spell).join(""));
}

export function showJson(value, indent = 2) {
  return visible(JSON.stringify(value, null, indent));
}
