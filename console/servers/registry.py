"""The MCP Registry on the page that adds a server: the results of a search, and choosing one."""

from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.common.forms import literal
from console.common.pages import Request, errors_on, page, view
from console.servers.hosted_lines import hosts_to_show
from console.servers.registry_package_form import PackageForm
from formats.refusal import Refusal
from formats.registry.listings import Listing
from formats.registry.packages import ListedPackage
from formats.registry.url_variables import UrlVariable
from formats.typed_keys import may_hold_a_key
from packages.registry.client import fetch_listing
from packages.registry.drafts import draft_from_listing
from packages.registry.search import PAGE_SIZE, search_registry, search_words


class VariablesForm(forms.Form):
    prefix = "variable"

    def __init__(self, data: Any, variables: list[UrlVariable]) -> None:
        super().__init__(data)
        for each in variables:
            options: dict[str, Any] = {"initial": each.default, "help_text": each.description}
            if each.choices:
                choices = [(choice, choice) for choice in each.choices]
                self.fields[each.name] = forms.ChoiceField(label=each.name, choices=choices, **options)
            else:
                self.fields[each.name] = literal(each.name, **options)


def search_context(request: Request) -> dict[str, Any]:
    """What the page shows of the search in its address."""
    words, cursor = "", request.GET.get("cursor", "")
    try:
        words = search_words(request.GET["q"])
        found = search_registry(words, cursor, actor=request.user)
    except Refusal as refusal:
        return {"search": words, "search_problems": refusal.problems}
    return {"search": words, "found": found, "is_first_page": not cursor, "page_size": PAGE_SIZE}


@sensitive_post_parameters()
@view("POST")
def choose(request: Request) -> HttpResponse:
    form = None
    try:
        listing = fetch_listing(request.POST.get("name", ""), request.POST.get("version", ""), actor=request.user)
        if package := listing.package_chosen(request.POST.get("package", "")):
            return _choose_package(request, listing, package)
        variables = listing.remote.variables if listing.remote and not listing.obstacle else []
        if variables:
            form = VariablesForm(request.POST if "asked" in request.POST else None, variables)
        if form is None or form.is_valid():
            draft = draft_from_listing(listing, form.cleaned_data if form else {}, actor=request.user)
            return redirect("console:draft", draft.pk)
    except Refusal as refusal:
        if form is None:
            messages.error(request, str(refusal))
            return redirect("console:add")
        form.add_error(None, str(refusal))
    return _ask(request, "servers/registry_variables", listing, form)


def _choose_package(request: Request, listing: Listing, package: ListedPackage) -> HttpResponse:
    form = PackageForm(request.POST if "asked" in request.POST else None, package.inputs)
    if form.is_valid():
        with errors_on(form):
            draft = draft_from_listing(listing, **form.choices(), package=package.label, actor=request.user)
            return redirect("console:draft", draft.pk)
    return _ask(request, "servers/registry_package", listing, form, package=package)


def _ask(request: Request, template: str, listing: Listing, form: forms.Form, **context: Any) -> HttpResponse:
    typed = {name: text for name, text in request.POST.dict().items() if not may_hold_a_key(text)}
    form.data = typed | {"hosts": hosts_to_show(request.POST.get("hosts", ""))}
    back = reverse("console:add", query={"q": listing.name})
    return page(request, template, listing=listing, form=form, back=back, **context)
