"""Helpers for the console's views: rendering, refusals, look-ups, searching and confirmation pages."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce, wraps
from operator import or_
from typing import Any, TypeVar

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import Model, Q, QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRefresh
from django_htmx.middleware import HtmxDetails

from core.confirmations import DeletionPreview, Unconfirmed, confirmed, fingerprint
from formats.refusal import Forbidden, NotFound, Refusal
from workspaces.models import User

PAGE_SIZE = 30
View = Callable[..., HttpResponse]
Row = TypeVar("Row", bound=Model)


class Request(HttpRequest):
    """The type of a request after the middleware has run, when someone is signed in."""

    user: User
    htmx: HtmxDetails


def view(*methods: str) -> Callable[[View], View]:
    """Makes an uncached view for these methods, whose uncaught Refusal becomes a page with its status."""

    def decorate(function: View) -> View:
        @wraps(function)
        def answer(request: Request, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                return function(request, *args, **kwargs)
            except Refusal as refusal:
                if request.htmx:
                    # What htmx was polling for has gone. A reload of the whole page will show the refusal.
                    return HttpResponseClientRefresh()
                template = {403: "403.html", 404: "404.html"}.get(refusal.status, "refused.html")
                return render(request, template, {"problems": refusal.problems}, status=refusal.status)

        allowed = [*methods, "HEAD"] if "GET" in methods else list(methods)
        return never_cache(require_http_methods(allowed)(answer))

    return decorate


def page(request: Request, template: str, **context: Any) -> HttpResponse:
    """Renders templates/console/<template>.html: a 400 if a form in the context has errors."""
    refused = any(isinstance(each, BaseForm) and each.errors for each in context.values())
    return render(request, f"console/{template}.html", context, status=400 if refused else 200)


def redirect_to_other_site(request: HttpRequest, url: str, title: str) -> HttpResponse:
    """A page that sends the browser to another site, since the CSP's form-action 'self' forbids a redirect."""
    return render(request, "console/leaving.html", {"url": url, "title": title})


def posted_data(request: Request) -> Any:
    """The data to bind a form to, or None for a GET and for a POST from htmx, which only redraws a picker."""
    return request.POST if request.method == "POST" and not request.htmx else None


@contextmanager
def errors_on(form: BaseForm) -> Iterator[None]:
    """Shows a Refusal beside its field, or above the form. Forbidden and NotFound with no field are raised on."""
    try:
        yield
    except Unconfirmed:
        """The form lists what saving would destroy, and asks."""
    except Refusal as refusal:
        field = refusal.field if refusal.field in form.fields else None
        if field is None and isinstance(refusal, Forbidden | NotFound):
            raise
        for problem in refusal.problems:
            form.add_error(field, problem)


@contextmanager
def errors_as_messages(request: Request) -> Iterator[None]:
    """Shows a Refusal as messages on the next page, for a button that has no form to come back to."""
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except Refusal as refusal:
        for problem in refusal.problems:
            messages.error(request, problem)


def row_or_404(rows: QuerySet[Row], what: str, **lookup: Any) -> Row:
    """Looks up a row of a `visible_*` query. A row that the person may not see is reported as not existing."""
    row = rows.filter(**lookup).first()
    if row is None:
        raise NotFound(f"There is no such {what} in your Workspaces.")
    return row


def requested_page(request: Request, rows: Any, *, size: int = PAGE_SIZE, parameter: str = "page") -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get(parameter))


def search_text(request: Request) -> str:
    return request.GET.get("q", "").replace("\x00", "").strip()[:200]


def filter_by_words(rows: QuerySet[Row], search: str, *fields: str) -> QuerySet[Row]:
    """The rows that have each word of the search in one of the fields."""
    for word in search.split()[:10]:
        rows = rows.filter(reduce(or_, (Q((f"{field}__icontains", word)) for field in fields)))
    return rows


def confirmation_page(
    request: Request,
    question: str,
    *,
    destroyed: DeletionPreview,
    act: Callable[[], HttpResponse],
    button: str,
    back: str,
    note: str = "",
) -> HttpResponse:
    """The page that confirms a destructive action. The caller must have checked the person's right to it.

    The page lists what is destroyed. A POST runs `act`, in one change with the check that the list is still the same.
    """
    is_post = request.method == "POST"
    if is_post:
        with suppress(Unconfirmed), confirmed(destroyed, request.POST.get("fingerprint", "")):
            return act()
    listed = list(destroyed())
    context = {"question": question, "destroys": listed, "button": button, "back": back, "note": note}
    context |= {"fingerprint": fingerprint(listed)}
    return render(request, "console/destroy.html", {**context, "is_stale": is_post}, status=409 if is_post else 200)
