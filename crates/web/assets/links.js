// The explorer's links: to a function's page, and to its own settings.

import { addressWith, find, make } from "./dom.js";
import { displayName, identity } from "./words.js";

/**
 * A function's name. It leads to the function's page, unless this is a static site, which has none.
 * @param {import("./calls.js").TreeFunction} own
 */
export function functionLink(own) {
  const { functionPage } = find("#explorer", HTMLElement).dataset;
  if (!functionPage) return make("span", { title: own.name }, displayName(own));
  const href = addressWith({ function: identity(own) }, functionPage);
  return make("a", { href, title: own.name }, displayName(own));
}

/**
 * A link that changes the explorer's settings without loading the page again. Its address is made when it is
 * used, since the other settings may have changed by then.
 * @param {string} text @param {Record<string, string>} changes
 */
export function settingLink(text, changes) {
  const link = make("a", { href: addressWith(changes), className: "setting" }, text);
  for (const type of ["pointerdown", "click"])
    link.addEventListener(type, () => (link.href = addressWith(changes)));
  return link;
}
