// Filters that apply as soon as a value is picked, and that suggest from all of their values.

import { addressWith, documentOf, FRAME_SEARCH, setting } from "./dom.js";

const TYPING_PAUSE_MS = 150;
/** The explorer keeps these in the address, where the server-rendered form does not see them change. */
const EXPLORER_KEYS = ["view", FRAME_SEARCH, "focus", "by"];

export function enhanceFilters() {
  const forms = [...document.forms].filter((form) => form.matches(".filters"));
  for (const form of forms) {
    submitOnPick(form);
    form.addEventListener("formdata", ({ formData }) => {
      if (document.getElementById("explorer"))
        for (const key of EXPLORER_KEYS) formData.set(key, setting(key));
      for (const [key, value] of [...formData]) if (value === "") formData.delete(key);
    });
    for (const input of form.querySelectorAll("input"))
      if ("hasMore" in input.dataset) suggestFromServer(input);
  }
  // After Back, the fields must show this page's filters, and not the next one's.
  addEventListener("pageshow", ({ persisted }) => {
    const [entry] = performance.getEntriesByType("navigation");
    const hasGoneBack = entry instanceof PerformanceNavigationTiming && entry.type === "back_forward";
    if (persisted || hasGoneBack) setTimeout(() => forms.map((form) => form.reset()));
  });
}

/** @param {HTMLFormElement} form */
function submitOnPick(form) {
  // Arrow keys pass through a list's values, so the keyboard applies with the button.
  let usesKeys = false;
  form.addEventListener("keydown", () => (usesKeys = true));
  form.addEventListener("pointerdown", () => (usesKeys = false));
  form.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement && !usesKeys) form.requestSubmit();
  });
}

/**
 * The page lists only the first values. Asked again with what is typed, it lists those that fit.
 * @param {HTMLInputElement} input
 */
function suggestFromServer(input) {
  let timer = 0;
  let latest = 0;
  async function suggest() {
    const request = ++latest;
    const address = addressWith({ suggest: input.name, typed: input.value });
    const values = (await documentOf(await fetch(address))).getElementById(input.list?.id ?? "");
    if (values && request === latest) input.list?.replaceChildren(...values.children);
  }
  input.addEventListener("focus", () => input.list?.children.length === 0 && !input.ariaInvalid && suggest());
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(suggest, TYPING_PAUSE_MS);
  });
}
