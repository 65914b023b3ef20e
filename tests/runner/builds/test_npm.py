import json

import pytest

from formats.hosted.program import Program
from formats.refusal import Refusal
from runner.builds.installer import choose_command
from tests.support.hosted.registry import PackageRegistry

HELLO = {"index.js": "console.log('hello')"}


def test_a_tree_is_locked_installed_and_described_and_none_of_its_scripts_runs(builder, registry):
    scripts = dict.fromkeys(("preinstall", "install", "postinstall", "prepare"), "touch /app/script-ran")
    files = {"main.js": "console.log(require('part'), require('inner'))", ".npmrc": "ignore-scripts=false"}
    files["node_modules/inner/package.json"] = json.dumps({"name": "inner", "version": "3.0.0", "scripts": scripts})
    files["node_modules/inner/index.js"] = "module.exports = 'bundled'"
    files["npm-shrinkwrap.json"] = json.dumps({"packages": {"node_modules/part": {"version": "0.0.1"}}})
    registry.publish_npm("real-part", files={"index.js": "module.exports = 'aliased'"}, bin={}, deprecated="Old")
    registry.publish_npm("for-macs", os=["darwin"], bin={})
    for version in ("1.2.0", "2.0.0"):
        registry.publish_npm(
            "@acme/server",
            version,
            files,
            bin={"server": "main.js", "other": "package.json"},
            scripts=scripts,
            description="Two\nlines \x1b[31m",
            dependencies={"part": "npm:real-part@^1", "inner": "github:acme/inner"},
            optionalDependencies={"for-macs": "*"},
            bundleDependencies=["inner"],
            _hasShrinkwrap=True,
        )

    found = builder.resolve("npm", "@acme/server", "^1.0.0")

    assert (found.program.version, found.program.command, found.commands) == ("1.2.0", "server", ("other", "server"))
    assert (found.publisher, found.description) == ("probe-maker", "Two lines \\x1b[31m")
    hashes = {each.name: each.hashes for each in found.lock.packages}
    assert list(hashes) == ["@acme/server", "for-macs", "inner", "real-part"]
    assert hashes["inner"] == hashes["@acme/server"] and "127.0.0.1" not in found.lock.text
    notes = "\n".join(found.notes)
    assert "may fail: @acme/server 1.2.0, inner 3.0.0." in notes and "publishers: real-part 1.0.0." in notes
    assert "npm-shrinkwrap.json of: @acme/server 1.2.0." in notes
    assert builder.output(found) == "aliased bundled"
    assert not list(builder.folder.rglob("script-ran"))


def test_a_tag_on_another_registry_gives_the_same_lock_as_the_version(new_builder, registry):
    with PackageRegistry() as other:
        other.files |= registry.files
        for name, packument in other.packuments.items():
            release = packument["versions"]["1.0.0"]
            release["dist"]["integrity"] = registry.packuments[name]["versions"]["1.0.0"]["dist"]["integrity"]
            release["dist"]["tarball"] = f"{registry.origin}/{name}/-/{name}-1.0.0.tgz"
            release |= {"license": "MIT", "deprecated": "Since today"}
        other.packuments["probe"]["dist-tags"]["next"] = "1.0.0"

        by_tag = new_builder(npm_registry=other.npm_url).resolve("npm", "probe", "next")

    assert not registry.seen, "a mirror that kept another registry's links is asked for the files itself"
    assert by_tag.lock == new_builder().resolve("npm", "probe", "1.0.0").lock


@pytest.mark.parametrize(
    ("field", "spec"),
    [
        ("dependencies", "git+{origin}/elsewhere.git"),
        ("optionalDependencies", "{origin}/elsewhere.tgz"),
        pytest.param("peerDependencies", "file:../elsewhere", marks=pytest.mark.release),
    ],
)
def test_a_deep_dependency_from_elsewhere_refuses_it_and_is_not_fetched(builder, registry, field, spec):
    # The registry has a package of that name too, which must not pass for it.
    registry.publish_npm("middle", **{field: {"probe-part": spec.format(origin=registry.origin)}})
    registry.publish_npm("top", dependencies={"middle": "*", "probe-part": "*"})

    assert "middle 1.0.0 takes its dependency probe-part from git" in str(builder.refusal("npm", "top"))
    assert not registry.saw("elsewhere")


@pytest.mark.slow
def test_a_url_in_a_shrinkwrap_or_behind_a_bundle_refuses_it_and_is_not_fetched(builder, registry):
    url = f"{registry.origin}/elsewhere.tgz"
    shrinkwrap = json.dumps({"packages": {"node_modules/fork": {"version": "1.0.0", "resolved": url}}})
    registry.publish_npm("wrapped", files=HELLO | {"npm-shrinkwrap.json": shrinkwrap}, _hasShrinkwrap=True)
    registry.publish_npm("empty-bundle", dependencies={"fork": url}, bundleDependencies=["fork"])
    inner = json.dumps({"name": "inner", "version": "1.0.0", "dependencies": {"fork": url}})
    files = HELLO | {"node_modules/inner/package.json": inner}
    registry.publish_npm("leaky-bundle", files=files, dependencies={"inner": "*"}, bundleDependencies=["inner"])

    for package in ("wrapped", "empty-bundle", "leaky-bundle"):
        assert "its dependency fork from git, a URL or a file" in str(builder.refusal("npm", package))
    assert not registry.saw("elsewhere")


@pytest.mark.slow
def test_what_a_bundled_package_lacks_is_locked_too(builder, registry):
    needs = {"dependencies": {"probe-part": "*"}, "peerDependencies": {"probe": "*"}}
    inner = json.dumps({"name": "inner", "version": "1.0.0"} | needs)
    files = HELLO | {"node_modules/inner/package.json": inner}
    registry.publish_npm("top", files=files, dependencies={"inner": "*"}, bundleDependencies=["inner"])

    found = builder.resolve("npm", "top")

    assert [each.name for each in found.lock.packages] == ["inner", "probe", "probe-part", "top"]
    assert builder.output(found) == "hello"


def test_what_is_no_name_or_no_version_never_reaches_npm(builder, registry):
    assert "no package called absent" in str(builder.refusal("npm", "absent"))
    assert builder.refusal("npm", "../simple/probe").code == "unknown_package"
    assert builder.refusal("npm", "probe", "github:acme/probe").field == "version"
    assert [each.path for each in registry.seen] == ["/npm/absent"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("published", "wanted", "expected"),
    [
        ({}, {"version": "9.9.9"}, "no version of it that matches 9.9.9. The newest is 1.0.0."),
        ({"engines": {"node": ">=999"}}, {}, "it 1.0.0 needs Node >=999, and the runner has"),
        ({"dependencies": {"absent": "*"}}, {}, "It needs absent, which the registry doesn't have."),
        ({"dependencies": {"probe": "7"}}, {}, "npm could not install it: No matching version found for probe@7."),
        pytest.param({"bin": {}}, {}, "it has no command", marks=pytest.mark.release),
        ({"bin": {"a": "index.js", "b": "package.json"}}, {}, "it has several commands: a, b."),
        ({"bin": {"it": "../../../../../../../../../etc/passwd"}}, {}, "lacks the file of its command"),
    ],
)
def test_what_cannot_be_hosted_is_refused_with_the_reason(builder, registry, published, wanted, expected):
    registry.publish_npm("it", **published)

    assert expected in str(builder.refusal("npm", "it", **wanted))


def test_a_command_that_is_not_there_is_refused_with_those_that_are():
    with pytest.raises(Refusal, match=r"no command called nope\. It has it\."):
        choose_command(Program("npm", "it", command="nope"), ["it"], ["of-a-dependency"], "it")


def test_a_swapped_tarball_is_refused_even_if_npm_could_do_without_it(new_builder, registry, tmp_path):
    registry.publish_npm("top", files=HELLO, optionalDependencies={"probe-part": "*"})
    found = new_builder().resolve("npm", "top")
    registry.publish_npm("probe-part", files={"index.js": "// swapped"})
    elsewhere = new_builder(cache_dir=tmp_path / "empty")

    with pytest.raises(Refusal, match=r"probe-part 1\.0\.0 does not have the hash"):
        elsewhere.output(found)
    assert not list(elsewhere.folder.glob("*/*"))


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [("engines", {"node": ">=999"}, "needs Node >=999"), ("dependencies", {"fork": "file:../fork"}, "fork from git")],
)
def test_what_only_the_tarball_says_refuses_it_too(builder, registry, field, value, expected):
    registry.publish_npm("it", **{field: value})
    del registry.packuments["it"]["versions"]["1.0.0"][field]

    assert expected in str(builder.refusal("npm", "it"))
