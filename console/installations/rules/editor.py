"""The page on which maintainers edit an Installation's rules and try a sample call, and members read them."""

from __future__ import annotations

from copy import copy
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters

from console.common.pages import Request, errors_on, page, posted_data, view
from console.installations.lookup import managed_installation, visible_installation
from console.installations.rules.editor_forms import RuleForm, posted_rules, rearranged
from console.installations.rules.sample_form import SampleForm
from console.installations.rules.saving import replace_rules, to_store
from console.installations.rules.switch_forms import AllRulesForm
from core.edit_forms import ChangedMeanwhile
from formats.refusal import Refusal
from installations.rules.overview import RulesOverview
from installations.rules.saving import clean_rules
from installations.rules.warnings import rule_warnings
from installations.tools.pins import listed_tools
from policy.call_rules.rules import MAX_RULES, stored_rules
from workspaces.permissions import Action, Permissions


@sensitive_post_parameters("arguments")
@view("GET", "POST")
def rules_page(request: Request, pk: int) -> HttpResponse:
    installation = (managed_installation if request.method == "POST" else visible_installation)(request, pk)
    stored, data = stored_rules(installation.rules), posted_data(request)
    if not Permissions.of(request.user).may(Action.MANAGE_INSTALLATIONS, installation.workspace_id):
        return page(request, "installations/rules/read", installation=installation, stored=stored)

    rules, focus = (list(stored), None) if data is None else rearranged(posted_rules(data), data)
    form, rule_forms = AllRulesForm(data, stored), [RuleForm(index, rule) for index, rule in enumerate(rules)]
    draft = copy(installation)
    context: dict[str, Any] = {}
    if is_checked := "save" in request.POST or "try" in request.POST:
        try:
            draft.rules = clean_rules(installation, to_store(installation, rules))
        except Refusal as refusal:
            _show_problems(refusal, form, rule_forms)
    if "save" in request.POST and form.is_valid():
        with errors_on(form):
            try:
                form.changes()
            except ChangedMeanwhile:
                context["is_stale"] = True
                raise
            replace_rules(installation, rules, actor=request.user)
            messages.success(request, "Saved the rules. Running Sessions follow them at once.")
            return redirect("console:rules", pk)

    tools = RulesOverview(installation, listed_tools(installation, request.user)).tools
    is_trying = "try" in request.POST and form.is_valid()
    sample_form = SampleForm(request, data if is_trying else None, installation, tools)
    if sample_form.is_valid():
        with errors_on(sample_form):
            context["sample"] = sample_form.tried(draft.rules)
    # Warnings name rules by number, so they are shown only for the list that is on the page.
    has_warnings = not form.errors and (is_checked or tuple(rules) == stored)
    return page(
        request,
        "installations/rules/editor",
        installation=installation,
        manages=True,
        stored=stored,
        form=form,
        rule_forms=rule_forms,
        focus=focus,
        is_unsaved=tuple(rules) != stored,
        has_room=len(rules) < MAX_RULES,
        warnings=rule_warnings([draft])[pk] if has_warnings else [],
        tools=tools,
        sample_form=sample_form,
        **context,
    )


def _show_problems(refusal: Refusal, form: forms.Form, rule_forms: list[RuleForm]) -> None:
    form.add_error(None, "These rules can't be saved or tried yet.")
    for problem in refusal.details:
        form.add_error(None, str(problem))
        match problem.path:
            case ("rules", int(index), str(name), *_) if name in RuleForm.base_fields:
                rule_forms[index].add_error(name, problem.sentence)


urlpatterns = [path("mcp/installations/<int:pk>/rules/", rules_page, name="rules")]
