// A profile's values and names, as people read them.

/** @typedef {import("./calls.js").TreeFunction} TreeFunction */

/** The steps of each unit. Counts have none of their own. */
const UNIT_NAMES = new Map([
  ["ns", [" ns", " µs", " ms", " s"]],
  ["bytes", [" B", " KiB", " MiB", " GiB", " TiB"]],
]);
const MAX_PLAIN_COUNT = 1e5;
const ANONYMOUS =
  /^(\(anonymous\)|<anonymous>|<lambda>|<genexpr>|<listcomp>|<setcomp>|<dictcomp>|<module>|)$/;
/** The parts of a name that only number a closure, a loop body or a copy within the function before them. */
const CLOSURE_PART =
  /^(\d+|(func|gowrap|deferwrap)\d+(-range\d+)*|\{\{?closure(#\d+)?\}\}?|h[0-9a-f]{16}|<\w+>)$/;

/**
 * With three significant digits, as the server writes it.
 * @param {number} value @param {string} unit
 */
export function amount(value, unit) {
  // Two equal means differ by the rounding of their sums.
  if (Math.abs(value) < 1e-6) return "0";
  if (!UNIT_NAMES.has(unit) && Number.isInteger(value) && Math.abs(value) < MAX_PLAIN_COUNT)
    return `${value}`;
  const [scaled, name] = inItsUnit(value, unit);
  const isInBaseUnit = unit === "ns" ? name === " s" : scaled === value;
  const isWhole = Math.abs(scaled) >= 99.95 || (isInBaseUnit && Number.isInteger(scaled));
  return (isWhole ? scaled.toFixed(0) : scaled.toPrecision(3)) + name;
}

/**
 * With as many digits as tell the ticks of a zoomed ruler apart.
 * @param {number} value @param {string} unit
 */
export function tickLabel(value, unit) {
  const [scaled, name] = inItsUnit(value, unit);
  return value === 0 ? "0" : Number(scaled.toPrecision(9)) + name;
}

/**
 * @param {number} value @param {string} unit
 * @returns {[number, string]}
 */
function inItsUnit(value, unit) {
  const names = UNIT_NAMES.get(unit) ?? ["", "k", "M", "G", "T"];
  const base = unit === "bytes" ? 1024 : 1000;
  const step = Math.max(
    0,
    Math.min(names.length - 1, Math.floor(Math.log(Math.abs(value) / 0.9995) / Math.log(base))),
  );
  return [value / base ** step, names[step]];
}

/** @param {number} value @param {string} unit */
export const signedAmount = (value, unit) => (value >= 1e-6 ? "+" : "") + amount(value, unit);

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string | null} id @param {string | null} name */
export const threadName = (id, name) =>
  name ? `${name}${id && id !== name ? ` (${id})` : ""}` : `Thread ${id ?? ""}`;

/**
 * How the server names exactly one function.
 * @param {{package: string, name: string}} own
 */
export const identity = (own) => `${own.package}:${own.name}`;

/** @param {{package: string, file: string | null, line: number | null}} own */
export const place = (own) => (own.file ? `${own.file}${own.line ? `:${own.line}` : ""}` : own.package);

/**
 * Its name without the folders of an import path. A function that has no name goes by its file.
 * @param {TreeFunction} own
 */
export function displayName(own) {
  if (ANONYMOUS.test(own.name)) return `${own.name || "(anonymous)"} ${place(own).split("/").at(-1)}`;
  return own.name.replace(/^[\w.~-]+\/([\w.~-]+\/)*(?=[\w%-]+\.)/, "");
}

/**
 * The end of a name, for a narrow frame. A closure keeps the function around it: `Serve.func1.2`.
 * @param {TreeFunction} own
 */
export function shortName(own) {
  const whole = displayName(own);
  if (ANONYMOUS.test(own.name)) return whole.slice(whole.lastIndexOf(" ") + 1);
  // Parameters, type arguments and a place have dots of their own.
  const parts = whole.replace(/\[.*\]|(?<=[\w>])\(.*$| \(.*\)$/g, "").split(/(\.|::)/);
  let first = parts.length - 1;
  while (first > 0 && CLOSURE_PART.test(parts[first])) first -= 2;
  return parts.slice(first).join("") || whole;
}
