// Finding and making elements. Users' text only ever becomes text nodes.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 * @returns {T}
 */
export function find(selector, type, within = document) {
  const element = within.querySelector(selector);
  if (element instanceof type) return element;
  throw new Error(`the page lacks ${selector}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * An address with other settings; an empty one is removed.
 * @param {Record<string, string>} changes
 */
export function addressWith(changes, address = location.href) {
  const url = new URL(address, location.href);
  for (const [key, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(key, value);
    else url.searchParams.delete(key);
  }
  return url.href;
}

/**
 * One parameter of this page's address, or "".
 * @param {string} key
 */
export const setting = (key) => new URLSearchParams(location.search).get(key) ?? "";

/**
 * The JSON that the server put into an element.
 * @param {string} id
 */
export const pageData = (id) => JSON.parse(find(`#${id}`, HTMLScriptElement).text);

/** @param {Response} response */
export const documentOf = async (response) =>
  new DOMParser().parseFromString(await response.text(), "text/html");

/** The parameter of the explorer's search. A page of results has a search of its own in `q`. */
export const FRAME_SEARCH = document.querySelector("input[name=q], #list-search") ? "frames" : "q";
