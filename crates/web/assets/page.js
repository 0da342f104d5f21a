// What every page gains from scripts.

import { find } from "./dom.js";
import { enhanceFilters } from "./filters.js";
import { enableRangePicking } from "./range.js";
import { enhanceTriage } from "./triage.js";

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

/** @param {EventTarget | null} except The menu that holds this stays open. */
function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!(except instanceof Node && menu.querySelector("summary")?.contains(except)))
      menu.removeAttribute("open");
  }
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLElement && target.matches(".copy")) copy(target);
  closeMenus(target);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus(null));

enhanceFilters();
enableRangePicking();
enhanceTriage();
