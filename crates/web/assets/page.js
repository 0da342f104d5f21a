// What every page gains from scripts: triage in place, filters that apply at once, and copying.

import { find } from "./dom.js";

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function triage(form, button) {
  const body = new URLSearchParams();
  for (const [key, value] of new FormData(form, button)) body.append(key, String(value));
  const card = form.closest("article");
  const problem = find("[role=alert]", HTMLElement, form);
  try {
    const response = await fetch(form.action, { method: "POST", body, headers: { Accept: "text/html" } });
    const answer = new DOMParser().parseFromString(await response.text(), "text/html");
    const updated = answer.getElementById(card?.id ?? "");
    if (updated) {
      card?.replaceWith(updated);
      updated.focus({ preventScroll: true });
    } else {
      problem.textContent =
        answer.querySelector("[role=alert]")?.textContent ?? `Not saved: ${response.status}.`;
    }
  } catch {
    problem.textContent = "Not saved: the server cannot be reached.";
  }
}

/** @param {HTMLElement} button */
async function copy(button) {
  const code = find("code", HTMLElement, button.parentElement ?? document);
  getSelection()?.selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Browsers offer the clipboard only on HTTPS and localhost.
    button.textContent = "Press Ctrl+C";
  }
}

document.addEventListener("submit", (event) => {
  if (event.target instanceof HTMLFormElement && event.target.matches(".triage")) {
    event.preventDefault();
    triage(event.target, event.submitter);
  }
});

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.matches(".copy")) copy(target);
});

for (const form of document.querySelectorAll("form.filters")) {
  if (!(form instanceof HTMLFormElement)) continue;
  // Arrow keys pass through a list's values, so the keyboard applies with the button.
  let usesKeys = false;
  form.addEventListener("keydown", () => (usesKeys = true));
  form.addEventListener("pointerdown", () => (usesKeys = false));
  form.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement && !usesKeys) form.requestSubmit();
  });
  form.addEventListener("formdata", ({ formData }) => {
    for (const [key, value] of [...formData]) if (value === "") formData.delete(key);
  });
}

// After Back, the fields must show this page's filters, and not the next one's.
addEventListener("pageshow", ({ persisted }) => {
  const [navigation] = performance.getEntriesByType("navigation");
  if (
    persisted ||
    (navigation instanceof PerformanceNavigationTiming && navigation.type === "back_forward")
  ) {
    setTimeout(() => {
      for (const form of document.forms) if (form.matches(".filters")) form.reset();
    });
  }
});
