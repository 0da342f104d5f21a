// The colours of frames: a hue for each package of the application, and grey for libraries.

/** Yellow is kept for marked frames, and red and green for diffs. */
const PACKAGE_HUES = [214, 186, 262, 24, 160, 322, 236, 200, 288, 8];
const SLOWER_HUE = 4;
const FASTER_HUE = 148;
/** A diff has this many shades each way. The last is for a change by a third or more. */
const SHADES = 6;
export const MARKED = { fill: "#ffc933", text: "#1b2028" };
export const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** @typedef {{fill: string, text: string}} Paint */

/**
 * @param {number} hue @param {number} saturation In percent.
 * @param {number} depth How far it stands out from the page, in percent of lightness.
 * @returns {Paint}
 */
function paint(hue, saturation, depth) {
  return darkScheme.matches
    ? { fill: `hsl(${hue} ${0.62 * saturation}% ${21 + 0.9 * depth}%)`, text: "#f2f4f7" }
    : { fill: `hsl(${hue} ${saturation}% ${92 - depth}%)`, text: "#1b2028" };
}

/**
 * Makes the paints of one colour scheme ahead, since a picture has tens of thousands of frames.
 * @param {import("./calls.js").TreeFunction[]} functions
 * @returns {(node: import("./calls.js").TreeNode) => Paint}
 */
export function painter(functions) {
  const packages = [...new Set(functions.filter((own) => own.in_app).map((own) => own.package))].sort();
  const hues = new Map(packages.map((name, index) => [name, PACKAGE_HUES[index % PACKAGE_HUES.length]]));
  const byFunction = functions.map((own) => {
    const variation = 2 * (Number(own.fingerprint) % 4);
    return own.in_app ? paint(hues.get(own.package) ?? 0, 72, 10 + variation) : paint(218, 14, 2 + variation);
  });
  const [slower, faster] = [SLOWER_HUE, FASTER_HUE].map((hue) =>
    Array.from({ length: SHADES + 1 }, (_, shade) =>
      shade === 0 ? paint(218, 14, 4) : paint(hue, 45 + 6 * shade, 3 + 3 * shade),
    ),
  );
  return ({ function: own, total, baseline }) => {
    if (baseline === undefined) return byFunction[own];
    const change = Math.abs(total - baseline) / Math.max(total, baseline);
    return (total > baseline ? slower : faster)[Math.min(SHADES, Math.floor(3 * SHADES * change))];
  };
}
