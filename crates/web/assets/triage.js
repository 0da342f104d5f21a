// Triage in place: a form is sent in the background, and the answer's cards replace the page's.

import { documentOf, find } from "./dom.js";

const SIGNER_KEY = "perftrail.name";

export function enhanceTriage() {
  rememberSigner();
  enhancePicking();
  document.addEventListener("submit", (event) => {
    if (event.target instanceof HTMLFormElement && event.target.matches(".triage")) {
      event.preventDefault();
      submitTriage(event.target, event.submitter);
    }
  });
  // By the second click of two, another button may lie under the pointer.
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target instanceof Element && event.target.closest(".triage button"))
      event.preventDefault();
  });
}

function rememberSigner() {
  const signer = document.getElementById("signer");
  if (!(signer instanceof HTMLInputElement)) return;
  signer.hidden = false;
  signer.value = localStorage.getItem(SIGNER_KEY) ?? "";
  signer.addEventListener("input", () => localStorage.setItem(SIGNER_KEY, signer.value));
}

const checkboxes = () => [...document.querySelectorAll("input")].filter((input) => input.matches(".pick"));

function enhancePicking() {
  if (!document.getElementById("bulk")) return;
  find("#pick-all", HTMLElement).hidden = false;
  const all = find("#pick-all input", HTMLInputElement);
  document.addEventListener("change", ({ target }) => {
    if (target === all) for (const checkbox of checkboxes()) checkbox.checked = all.checked;
    countPicked();
  });
}

function countPicked() {
  if (!document.getElementById("bulk")) return;
  const picked = checkboxes().filter((checkbox) => checkbox.checked).length;
  find("#pick-all input", HTMLInputElement).checked = picked > 0 && picked === checkboxes().length;
  find("#bulk output", HTMLElement).textContent = `${picked} selected`;
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function submitTriage(form, button) {
  if (form.ariaBusy) return;
  const body = new URLSearchParams({ in_place: "1", by: localStorage.getItem(SIGNER_KEY) ?? "" });
  for (const [key, value] of new FormData(form, button)) body.append(key, String(value));
  const problem = find("[role=alert]", HTMLElement, form);
  problem.textContent = "";
  form.ariaBusy = "true";
  try {
    const response = await fetch(form.action, { method: "POST", body, headers: { Accept: "text/html" } });
    const answer = await documentOf(response);
    if (answer.getElementById("states")) return swapIn(answer, form);
    const reason = answer.querySelector("[role=alert]")?.textContent ?? `The answer was ${response.status}.`;
    problem.textContent = `Not saved. ${reason}`;
  } catch {
    problem.textContent = "Not saved. The server cannot be reached.";
  } finally {
    form.ariaBusy = null;
  }
}

/** @param {Document} answer @param {HTMLFormElement} form */
function swapIn(answer, form) {
  const cards = [...answer.querySelectorAll("article")];
  for (const part of [...cards, find("#states", HTMLElement, answer)])
    document.getElementById(part.id)?.replaceWith(part);
  form.reset();
  countPicked();
  const withProblem = cards.find((card) => card.querySelector(".problem:not(:empty)"));
  (withProblem ?? cards[0])?.focus({ preventScroll: !withProblem });
}
