import pytest
from django.contrib.admin.utils import quote

from changelog.models import Entry
from tests.support.furnished import Furnished
from tests.support.visitor import Visitor


def list_of(model):
    return f"/admin/{model._meta.app_label}/{model._meta.model_name}/"


class Operator(Visitor):
    def add(self, model, **fields):
        return self.open(list_of(model) + "add/").press("Save", **fields)

    def view(self, row):
        return self.open(f"{list_of(type(row))}{quote(row.pk)}/change/")

    def change(self, row, **fields):
        return self.view(row).press("Save", **fields)

    def ask_to_delete(self, row):
        return self.view(row).follow("Delete")

    def act(self, action, *rows):
        """Ticks the rows in their list, and chooses the action."""
        ticked = [str(row.pk) for row in rows]
        return self.open(list_of(type(rows[0]))).press("Go", action=action, _selected_action=ticked)

    @property
    def logged(self):
        return list(Entry.objects.filter(actor="operator").values_list("text", flat=True))


@pytest.fixture
def operator(hub):
    return Operator(hub)


@pytest.fixture
def acme(hub, server):
    return Furnished(hub, server)
