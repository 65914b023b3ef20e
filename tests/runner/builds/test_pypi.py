import pytest

from formats.refusal import Refusal
from tests.support.hosted.registry import wheel

HELLO = "def main():\n    print('hello')"


def test_a_tree_is_locked_installed_and_compiled_and_none_of_its_code_runs(builder, registry):
    info = "sly-1.0.dist-info"
    files = {
        "sly.pth": "import os; os.path.isdir('/scratch') and open('/app/pth-ran', 'w')\n",
        "broken.py": "print 'Python 2'",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: sly\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    registry.publish_file("sly", "sly-1.0-py3-none-any.whl", wheel(files, info))
    registry.publish_file("sly", "sly-1.0.tar.gz", b"never read")
    links = registry.projects["sly"]
    links |= {name: link.replace("<a ", "<a data-yanked ") for name, link in links.items()}
    for version in ("1.0.post1", "2.0"):
        requires = ["probe-part; extra == 'more'\nProvides-Extra: more", "absent; os_name == 'nt'"]
        registry.publish_pypi("my-server", version, HELLO, commands=["other", "my_server"], requires=requires)

    found = builder.resolve("pypi", "My_Server", "<2", extras=("more",), requirements=("sly==1.0",))

    assert (found.program.version, found.program.command) == ("1.0.post1", "my_server")
    assert found.publisher == "Probe Maker (self-declared)"
    assert [(each.name, len(each.hashes)) for each in found.lock.packages] == [
        ("my-server", 1),
        ("probe-part", 1),
        ("sly", 1),
    ]
    assert found.notes == ("Yanked by their publishers: sly 1.0.",) and "127.0.0.1" not in found.lock.text
    assert builder.output(found) == "hello"
    assert list(builder.folder.rglob("my_server.*.pyc")) and not list(builder.folder.rglob("pth-ran"))
    assert not registry.saw(".tar.gz")


@pytest.mark.parametrize(
    ("package", "wanted", "expected"),
    [
        ("absent", {}, "no package called absent"),
        ("probe", {"version": "9"}, "no version of probe that matches 9. The newest is 1.0.0."),
        ("probe", {"version": "1 --index-url x"}, "is not a requirement"),
        ("probe", {"requirements": ("-e .",)}, "is not a requirement"),
        ("probe", {"requirements": (r'probe; os_name == "\x22\n-e . #"',)}, "is not a requirement"),
        ("probe", {"requirements": ("fork @ https://example.com/fork.whl",)}, "its dependency fork from git, a URL"),
        ("probe", {"requirements": ("probe-part>5",)}, "uv could not install it: No solution found"),
        ("source", {}, "source 1.0 is published only as source"),
        ("modern", {}, "modern 2.0 needs Python >=3.99, and the runner has 3."),
        ("modern", {}, "Choose version 1.0,"),
        ("probe-part", {}, "probe-part has no command"),
    ],
)
def test_what_cannot_be_hosted_is_refused_with_the_reason(builder, registry, package, wanted, expected):
    registry.publish_file("source", "source-1.0.tar.gz", b"never read")
    registry.publish_pypi("modern", "1.0")
    registry.publish_pypi("modern", "2.0", python=">=3.99")

    assert expected in str(builder.refusal("pypi", package, **wanted))


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("absent", "It needs absent, which the registry doesn't have."),
        ("source", "It needs source, which has no wheel"),
        ("modern", "Its dependency modern needs Python >=3.99"),
        ("fork @ {origin}/elsewhere/fork-1.0-py3-none-any.whl", "its dependency fork from git, a URL"),
        ("fork @ git+{origin}/elsewhere.git", "its dependency fork from git, a URL"),
        pytest.param("fork @ file:///elsewhere/fork", "its dependency fork from git, a URL", marks=pytest.mark.release),
    ],
)
def test_a_deep_dependency_that_cannot_be_had_is_named(builder, registry, requirement, expected):
    registry.publish_file("source", "source-1.0.tar.gz", b"never read")
    registry.publish_pypi("modern", python=">=3.99")
    registry.publish_pypi("middle", requires=[requirement.format(origin=registry.origin)])
    # The old version would install, but the newest was asked for.
    registry.publish_pypi("top", "0.1")
    registry.publish_pypi("top", requires=["middle"])

    assert expected in str(builder.refusal("pypi", "top"))
    assert not registry.saw("elsewhere") and not registry.saw(".tar.gz")


def test_a_swapped_wheel_is_refused(new_builder, registry, tmp_path):
    found = new_builder().resolve("pypi", "probe")
    registry.publish_pypi("probe-part", code="# swapped", commands=())

    with pytest.raises(Refusal, match=r"probe-part 1\.0\.0 does not have the hash"):
        new_builder(cache_dir=tmp_path / "empty").output(found)


def test_a_wheel_for_a_newer_python_is_explained_though_the_index_does_not_say_so(builder, registry):
    path = registry.publish_pypi("modern", python=">=3.99")
    registry.publish_file("modern", path.rpartition("/")[2], registry.files[path], python=">=3")

    assert "modern 1.0.0 needs Python >=3.99, and the runner has" in str(builder.refusal("pypi", "modern"))
