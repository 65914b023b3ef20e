// Django's search box and its Select2 fields have no name that a screen reader can say.
"use strict";

document.getElementById("searchbar")?.setAttribute("aria-label", "Search");

for (const select of document.querySelectorAll("select.admin-autocomplete")) {
  // This queues behind Django's own call, which draws the field.
  django.jQuery(() => {
    for (const part of select.nextElementSibling.querySelectorAll("[role=combobox], [role=textbox], input")) {
      part.setAttribute("aria-label", select.labels[0].textContent);
    }
  });
}
