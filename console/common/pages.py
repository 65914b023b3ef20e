"""What every page's view shares."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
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

from core.confirmations import ListLosses, Unconfirmed, confirmed, fingerprint
from formats.refusal import Forbidden, NotFound, Refusal
from workspaces.models import User

PAGE_SIZE = 30
View = Callable[..., HttpResponse]
Row = TypeVar("Row", bound=Model)


class Request(HttpRequest):
    """A request as the middleware hands it on: someone is signed in."""

    user: User
    htmx: HtmxDetails


def view(*methods: str) -> Callable[[View], View]:
    """A view for these methods, never cached, whose uncaught Refusal becomes a page with its status."""

    def decorate(function: View) -> View:
        @wraps(function)
        def answer(request: Request, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                return function(request, *args, **kwargs)
            except Refusal as refusal:
                if request.htmx:
                    # What it was polling for has gone, and the whole page will say so.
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


def leave_for(request: HttpRequest, url: str, title: str) -> HttpResponse:
    """Under form-action 'self' a browser follows no redirect to another site, so a page sends it on."""
    return render(request, "console/leaving.html", {"url": url, "title": title})


def posted(request: Request) -> Any:
    """The data to bind a form to. An empty POST still binds it. One from htmx only redraws a picker."""
    return request.POST if request.method == "POST" and not request.htmx else None


@contextmanager
def errors_on(form: BaseForm) -> Iterator[None]:
    """Puts a Refusal beside the field that it names, or above the form. One about rights goes on to `view`."""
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
    """For a button with no form to come back to."""
    try:
        yield
    except (Forbidden, NotFound):
        raise
    except Refusal as refusal:
        for problem in refusal.problems:
            messages.error(request, problem)


def one(rows: QuerySet[Row], what: str, **lookup: Any) -> Row:
    """The one row of a `visible_*` query. What is someone else's looks like what does not exist."""
    row = rows.filter(**lookup).first()
    if row is None:
        raise NotFound(f"There is no such {what} in your Workspaces.")
    return row


def paged(request: Request, rows: Any, *, size: int = PAGE_SIZE, parameter: str = "page") -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get(parameter))


def searched(request: Request) -> str:
    return request.GET.get("q", "").replace("\x00", "").strip()[:200]


def matching(rows: QuerySet[Row], search: str, *fields: str) -> QuerySet[Row]:
    """Those that have each word in one of the fields."""
    for word in search.split()[:10]:
        rows = rows.filter(Q(*((f"{field}__icontains", word) for field in fields), _connector=Q.OR))
    return rows


def ask_first(
    request: Request,
    question: str,
    *,
    losses: ListLosses,
    act: Callable[[], HttpResponse],
    button: str,
    back: str,
    note: str = "",
) -> HttpResponse:
    """The whole of a destructive page, for someone whose right to it has been checked.

    It lists the losses. On a POST it runs `act`, in one change with the check that the list is still the same.
    """
    is_post = request.method == "POST"
    if is_post:
        with suppress(Unconfirmed), confirmed(losses, request.POST.get("fingerprint", "")):
            return act()
    listed = list(losses())
    context = {"question": question, "destroys": listed, "button": button, "back": back, "note": note}
    context |= {"fingerprint": fingerprint(listed)}
    return render(request, "console/destroy.html", {**context, "is_stale": is_post}, status=409 if is_post else 200)
