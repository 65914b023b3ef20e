import base64
import ssl

import pytest
import trustme

from formats.refusal import Refusal
from runner.builds import registry_client
from runner.builds.registries import MachineSettings
from tests.support.hosted.registry import PackageRegistry

PASSWORD = "s3cret/of-the-registry"
LOGIN = "Basic " + base64.b64encode(f"bot:{PASSWORD}".encode()).decode()


def with_login(url):
    return url.replace("://", "://bot:s3cret%2Fof-the-registry@")


def redirect_files(registry, origin):
    registry.handle = lambda visit: (
        visit.answer(302, headers={"Location": origin + visit.path})
        if "files" in visit.path
        else registry._answer(visit)
    )


def test_a_password_goes_to_the_registry_and_nowhere_else(new_builder, registry):
    builder = new_builder(pypi_index=with_login(registry.pypi_url), egress_allow=("127.0.0.1",))
    with PackageRegistry() as files:
        files.files = registry.files
        redirect_files(registry, files.origin)

        found = builder.resolve("pypi", "probe")

    assert {each.headers["Authorization"] for each in registry.seen} == {LOGIN}
    assert {each.headers["Authorization"] for each in files.seen} == {None}
    kept = repr(found).encode() + b"".join(each.read_bytes() for each in builder.folder.rglob("*") if each.is_file())
    assert b"s3cret" not in kept and LOGIN.encode() not in kept
    registry.handle = lambda visit: visit.answer(401)
    refusal = str(builder.refusal("pypi", "probe"))
    assert "refused access (401)" in refusal and "s3cret" not in refusal


def test_a_private_registry_may_lead_to_its_own_address_and_port_only(builder, registry):
    with PackageRegistry() as other:
        redirect_files(registry, other.origin)
        assert "not a public address" in str(builder.refusal("pypi", "probe"))
        assert not other.seen

    registry.handle = lambda visit: (
        registry._answer(visit)
        if "localhost" in visit.headers["Host"]
        else visit.answer(302, headers={"Location": f"http://localhost:{registry.port}{visit.path}"})
    )
    assert builder.latest("pypi", "probe") == "1.0.0"


def test_the_lists_of_versions_that_a_build_keeps_are_bounded_together(builder, registry, monkeypatch):
    monkeypatch.setattr(registry_client, "MAX_HELD_BYTES", 250_000)
    # The runner keeps no README.
    registry.publish_npm("a", readme="x" * 200_000, dependencies={"b": "*"})
    registry.publish_npm("b", description="x" * 150_000, dependencies={"c": "*"})
    registry.publish_npm("c", description="x" * 150_000)

    assert "lists of versions are longer than" in str(builder.refusal("npm", "a"))
    assert registry.saw("/npm/c")


def test_the_runners_setting_comes_before_the_hubs_and_that_before_the_machines(new_builder, registry):
    with PackageRegistry() as of_hub, PackageRegistry() as of_machine:
        of_hub.publish_npm("probe", "2.0.0")
        of_machine.publish_npm("probe", "3.0.0")
        environment = {"NPM_CONFIG_REGISTRY": of_machine.npm_url}
        unset = new_builder(environment, npm_registry="")

        assert new_builder(environment).latest("npm", "probe", registry_url=of_hub.npm_url) == "1.0.0"
        assert unset.latest("npm", "probe", registry_url=of_hub.npm_url) == "2.0.0"
        assert unset.latest("npm", "probe") == "3.0.0"


@pytest.mark.parametrize("kind", ["npm", "pypi"])
def test_with_nothing_set_the_tool_names_its_own_default(builder, kind):
    # It is asked in a sandbox that has no network, and the address is not visited.
    assert builder.wait_for(builder.builds._default_registry(kind)).startswith("https://")


def test_pips_index_is_used_with_its_ca_and_its_login(new_builder, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    (tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login bot password {PASSWORD}")
    builder = new_builder({"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")}, pypi_index="")
    with PackageRegistry(tls=tls) as index:
        index.publish_pypi("probe", "2.0rc1")
        settings = f"[global]\nindex_url = {index.pypi_url}\nextra-index-url = file:///wheels\n"
        (tmp_path / "pip.conf").write_text(settings)
        with pytest.raises(Refusal, match="certificate is not trusted"):
            builder.latest("pypi", "probe")

        (tmp_path / "pip.conf").write_text(f"{settings}cert = {tmp_path}/ca.pem")
        assert builder.latest("pypi", "probe") == "1.0.0"
        assert index.seen[-1].headers["Authorization"] == LOGIN


def test_npms_scopes_and_tokens_are_read_from_its_files(tmp_path):
    (tmp_path / ".npmrc").write_text(
        'registry = "https://npm.example/all" ; the mirror\n@acme:registry=https://npm.example/acme/\n'
        "//npm.example/acme/:_authToken=${ACME_TOKEN}\n//npm.example/:_auth=Ym90OnB3\n; registry=https://old.example/"
    )
    machine = MachineSettings("npm", {"HOME": str(tmp_path), "ACME_TOKEN": "token"})

    sources = machine.sources(machine.url, with_scopes=True)

    assert (sources.of("acme").url, sources.of("@acme/a").url) == (
        "https://npm.example/all/",
        "https://npm.example/acme/",
    )
    assert sources.at("https://npm.example/acme/a.tgz").authorization == "Bearer token"
    assert sources.at("https://npm.example/all/a.tgz").authorization == "Basic Ym90OnB3"
    assert sources.at("http://npm.example/acme/a.tgz") is None


@pytest.mark.parametrize("url", ["file:///opt/simple", "https://bot:s3/cret@host/simple", "bot:s3cret@host"])
def test_an_address_that_is_none_is_refused_without_repeating_it(tmp_path, url):
    with pytest.raises(Refusal, match="HUB_PYPI_INDEX") as raised:
        MachineSettings("pypi", {"HOME": str(tmp_path)}).sources(url, with_scopes=False)

    assert "cret" not in str(raised.value)
