from django.forms import modelform_factory

from operators.common.forms import ServiceForm
from workspaces.models import Workspace


def test_validating_copies_nothing_onto_the_row():
    """ServiceForm overrides a private method of Django's for this, which an upgrade may rename."""
    row = Workspace(name="stored")

    form = modelform_factory(Workspace, ServiceForm, fields=["name"])({"name": "typed"}, instance=row)

    assert not form.errors and row.name == "stored"
