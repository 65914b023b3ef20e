// Django's search box and its Select2 fields have no name that a screen reader can say.
"use strict";

addEventListener("load", () => {
  document.getElementById("searchbar")?.setAttribute("aria-label", "Search");
  for (const select of document.querySelectorAll("select.admin-autocomplete")) {
    for (const part of select.nextElementSibling.querySelectorAll(".select2-selection, .select2-search__field")) {
      part.setAttribute("aria-label", select.labels[0].textContent);
    }
  }
});
