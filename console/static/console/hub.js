// The little that HTML can't do alone. Pages ask for each part with a data- attribute.
"use strict";

function on(event, selector, handle) {
  document.addEventListener(event, (happened) => {
    const element = happened.target.closest(selector);
    if (element) handle(element, happened);
  });
}

on("click", "[data-copy]", async (button) => {
  const text = button.closest(".copyable").querySelector("pre");
  const label = button.firstChild;
  try {
    await navigator.clipboard.writeText(text.textContent);
    label.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages on plain http.
    getSelection().selectAllChildren(text);
    label.textContent = "Selected: copy it";
  }
  setTimeout(() => (label.textContent = "Copy"), 2000);
});

// The picker has no name, so the browser sends nothing of the folder but the two files handed on here.
on("change", "[data-folder]", (picker) => {
  const missing = [];
  for (const input of picker.form.querySelectorAll("[data-file]")) {
    const isAtTop = (file) => file.webkitRelativePath.split("/").slice(1).join("/") === input.dataset.file;
    const file = [...picker.files].find(isAtTop);
    const chosen = new DataTransfer();
    if (file) chosen.items.add(file);
    else missing.push(input.dataset.file);
    input.files = chosen.files;
  }
  const problem = missing.length ? `The folder has no ${missing.join(" and no ")} at its top.` : "";
  picker.setCustomValidity(problem);
  document.getElementById(picker.dataset.folder).textContent =
    problem || "Found package.json and kndl.json. Nothing else will be sent.";
});

on("change", "input[data-max-bytes]", (input) => {
  const tooLarge = input.files[0]?.size > Number(input.dataset.maxBytes);
  input.setCustomValidity(tooLarge ? input.dataset.tooLarge : "");
  input.reportValidity();
});

// data-when="scope=repos workspace" shows an element while the form's field has one of those values.
function showWhatApplies() {
  for (const element of document.querySelectorAll("[data-when]")) {
    const [name, values] = element.dataset.when.split("=");
    element.hidden = !values.split(" ").includes(new FormData(element.closest("form")).get(name));
    // A required field that can't be seen would keep the form from being sent.
    if (element instanceof HTMLFieldSetElement) element.disabled = element.hidden;
  }
}
for (const event of ["DOMContentLoaded", "change", "htmx:afterSettle"]) addEventListener(event, showWhatApplies);

// data-disables="selector" turns buttons off where they stand. Taking them away would move others under a finger.
addEventListener("htmx:afterSwap", () => {
  for (const { dataset } of document.querySelectorAll("[data-disables]")) {
    for (const button of document.querySelectorAll(dataset.disables)) button.disabled = true;
  }
});

// A page that polls after its sign-in has ended would otherwise show the sign-in page inside itself.
addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (new URL(detail.xhr.responseURL).pathname !== "/accounts/login/") return;
  detail.shouldSwap = false;
  location.reload();
});

on("click", "[data-reveal]", (button) => {
  const [next, ...others] = button.form.querySelectorAll(`${button.dataset.reveal}[hidden]`);
  next.hidden = false;
  next.querySelector("input").focus();
  button.hidden = !others.length;
});

// A placeholder goes at the first key, so this makes it the text. CSS shows the button only while the box is empty.
on("click", "[data-fills]", (button) => {
  const box = document.getElementById(button.dataset.fills);
  box.value ||= box.placeholder;
  box.focus();
});

on("keydown", "[data-no-enter]", (_, event) => {
  if (event.key === "Enter") event.preventDefault();
});

// In text of several lines, and with Shift, Enter still makes a new line. So it does after the backslash of a command.
on("keydown", "[data-enter-submits]", (box, event) => {
  const isPlainEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  const isOneLine = !/\n|[\\{[]$/.test(box.value.trim());
  if (!isPlainEnter || !(isOneLine || event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  box.form.requestSubmit();
});

// A second click would post again, and be told that the Draft or the link is used up.
on("submit", "form[method=post]", (form, event) => {
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 1000 * (form.dataset.seconds ?? 10));
});

// data-warn-unsaved has the browser ask before a page is left with changes in that form. "now" says that it has some.
on("input", "[data-warn-unsaved]", (form, event) => {
  if (!event.target.closest("[data-never-saved]")) form.dataset.warnUnsaved = "now";
});
on("submit", "[data-warn-unsaved]", (form) => (form.dataset.warnUnsaved = ""));
addEventListener("beforeunload", (event) => {
  if (document.querySelector("[data-warn-unsaved=now]")) event.preventDefault();
});

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
  // Reloading a page that shows a token or a result once would otherwise post again.
  const shownOnce = document.querySelector("[data-address]");
  if (shownOnce) history.replaceState(null, "", shownOnce.dataset.address);
  showWhatApplies();
  document.querySelector("[aria-invalid=true]")?.focus();
  document.querySelector(".sections [aria-current]")?.scrollIntoView({ block: "nearest" });
});
