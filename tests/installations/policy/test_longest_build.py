"""A hosted server with each field at its limit, since only PostgreSQL enforces the lengths of columns."""

import pytest

from formats.hosted.package_specs import MAX_PACKAGE_LENGTH, MAX_VERSION_LENGTH
from formats.manifests.rules import MAX_NAME_LENGTH
from tests.support.hosted.hub import approve_hosted
from tests.support.hosted.unbuilt import add_unbuilt


@pytest.mark.both_databases
def test_the_longest_names_fit_from_the_draft_to_a_sealed_value(hub):
    key, version = "k" * 64, "1.0.0-".ljust(MAX_VERSION_LENGTH, "v")
    hosts = [f"{number}{'h' * 60}.{'o' * 63}.{'s' * 63}.{'t' * 50}.invalid:65535" for number in range(10)]
    secrets = [{"key": key, "title": "t" * 80, "env": "E" * 128}, {"key": "unset", "title": "Unset", "env": "UNSET"}]
    fields = {"name": "n" * MAX_NAME_LENGTH, "package": "p" * MAX_PACKAGE_LENGTH, "version": version}
    server = add_unbuilt(hub.user, **fields, args=[], secrets=secrets, hosts=hosts)

    approve_hosted(hub, hub.get(f"servers/{server.pk}/"))
    installation = hub.install(server=server.pk, values={key: "a value to seal"})

    (problem,) = installation["problems"]
    assert installation["state"] == "needs_value" and "Unset" in problem
