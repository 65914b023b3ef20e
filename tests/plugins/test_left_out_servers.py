from importlib import import_module

import pytest
from django.apps import apps

from plugins.models import PluginVersion
from tests.support.marketplace import plugin, remote

pytestmark = pytest.mark.both_databases


def test_a_version_that_the_first_release_stored_is_the_same_as_one_read_now(offline):
    offline.publish(kit=plugin(servers={"no url": remote(""), "odd\x1b": remote()}))
    offline.put()
    version = PluginVersion.objects.get()
    read_now = dict(version.stored_contents)
    assert len(version.stored_contents.pop("left_out_servers")) == 2
    version.save()

    import_module("plugins.migrations.0005_left_out_servers").list_left_out_servers(apps, None)

    assert PluginVersion.objects.get().stored_contents == read_now
