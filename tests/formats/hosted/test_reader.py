"""The `hosted` object: what is accepted and how it is normalized, and what is refused with which path."""

import pytest

from formats.hosted.hosts import parse_host
from formats.hosted.locks import Lock, LockedPackage
from formats.hosted.package_specs import version_order
from formats.hosted.reader import hosted_data, parse_hosted
from formats.hosted.tree_changes import tree_changes
from formats.manifests.definition import Definition
from formats.manifests.ids import id_for_name
from formats.refusal import Refusal

NPM = {"name": "Orders", "registry": "npm", "package": "orders-mcp"}
PYPI = NPM | {"registry": "pypi"}
KEY = "ghp_4f9Xq2LmZ7c1VbN8sT0aRw3YeK6uHd5JpG2o"


def refusal(data):
    with pytest.raises(Refusal) as raised:
        parse_hosted(data)
    return raised.value


def paths(data):
    return [problem.path[1:] for problem in refusal(data).details]


def test_a_whole_object_is_read_and_can_be_given_back():
    given = PYPI | {
        "package": "Postgres_MCP[CLI]==0.3.0",
        "requirements": ["Psycopg[binary] >= 3"],
        "args": ["--port", 5432, "--dsn=${dsn}", "/users/{id}"],
        "env": {"TZ": "UTC", "VERBOSE": True},
        "secrets": [{"key": "dsn"}, {"key": "token", "title": "API token", "env": "TOKEN"}],
        "hosts": ["DB.internal:5432", "db.internal.:5432", "api.example"],
        "command": None,
    }

    read = parse_hosted(given)
    data = hosted_data(Definition.hosted("hub:orders", read.name, read.program))

    assert (data["package"], data["extras"], data["version"]) == ("postgres-mcp", ["cli"], "0.3.0")
    assert data["requirements"] == ["psycopg[binary]>=3"] and data["env"] == {"TZ": "UTC", "VERBOSE": "true"}
    assert data["args"] == ["--port", "5432", "--dsn={dsn}", "/users/{id}"]
    assert data["hosts"] == ["api.example:443", "db.internal:5432"]
    assert parse_hosted(data) == read and read.notes == []


def test_every_problem_is_listed_at_once():
    given = {"registry": "npm", "package": "--help", "version": 1.10, "command": "../sh", "args": [None], "url": ""}
    given |= {"env": {"A B": "c"}, "secrets": ["x", {"key": "unused"}], "hosts": ["a.example", "*"], "extras": ["a"]}

    assert set(paths(given)) == {
        *((name,) for name in ("url", "name", "package", "version", "extras", "command", "env")),
        *[("args", 0), ("secrets", 0), ("secrets", 1), ("hosts", 1)],
    }
    assert refusal([]).problems == ["hosted must be an object."]


NOT_FROM_A_REGISTRY = [
    *["-e", "--index-url=x", "../x", "./x", "/x", "~/x", ".", "acme/repo", "github:acme/repo", "file:x", "npm:other"],
    *["git+https://git.example/x", f"https://me:{KEY}@files.example/x", "x.tgz", "x-1.0.tar.gz", "x.whl", "x\n-e y"],
    *[r'x; os_name == "\x22\n-e y #"', r'x; os_name == "\x22\x27"'],
]


@pytest.mark.parametrize("text", NOT_FROM_A_REGISTRY)
def test_no_flag_url_repo_or_path_passes_for_a_package_version_or_requirement(text):
    cases = [(each | {field: text}, (field,)) for each in (NPM, PYPI) for field in ("package", "version")]
    cases += [(each | {"package": f"orders@{text}"}, ("package",)) for each in (NPM, PYPI)]
    cases += [(PYPI | {"requirements": [each]}, ("requirements", 0)) for each in (text, f"orders @ {text}")]

    for data, path in cases:
        assert paths(data) == [path] and KEY not in str(refusal(data)), data


@pytest.mark.parametrize(
    ("data", "version"),
    [
        (NPM | {"package": "@acme/orders@v1.2.0"}, "1.2.0"),
        (NPM | {"version": ">=1.2 <2 || 3.x"}, ">=1.2 <2 || 3.x"),
        (NPM | {"version": "next"}, "next"),
        (PYPI | {"version": "==2025.04.1RC1"}, "2025.4.1rc1"),
        (PYPI | {"version": "==1.*"}, "==1.*"),
        (PYPI | {"package": "orders@latest"}, "latest"),
    ],
)
def test_versions_are_read_as_each_registry_writes_them(data, version):
    assert parse_hosted(data).program.version == version


def test_versions_are_ordered_by_their_own_registrys_rules():
    assert version_order("pypi", "2025.10", "2025.9.post1") == version_order("npm", "1.10.0", "1.10.0-rc.1") == 1
    assert version_order("pypi", "1.0", "1.0.0") == 0 and version_order("npm", "^1.0.0", "1.0.0") is None


def test_an_image_is_refused_with_what_to_do():
    assert "npm or PyPI package" in str(refusal(NPM | {"registry": "Docker", "package": "mcp/orders:1"}))


@pytest.mark.parametrize(
    ("typed", "host"),
    [
        (" HTTPS://Api.Example.com/v1?a=b ", "api.example.com:443"),
        ("http://api.example.com", "api.example.com:80"),
        (f"postgresql://app:{KEY}@db.internal/orders", "db.internal:5432"),
        ("Bücher.example:8443", "xn--bcher-kva.example:8443"),
        ("2001:DB8:0::1", "[2001:db8::1]:443"),
        ("[2001:db8::1]:5432", "[2001:db8::1]:5432"),
        ("[::ffff:10.0.0.7]:80", "10.0.0.7:80"),
        ("0x7f.1:8080", "127.0.0.1:8080"),
    ],
)
def test_hosts_are_read_as_people_type_them(typed, host):
    assert str(parse_host(typed)) == host


@pytest.mark.parametrize(
    ("reason", "texts"),
    [
        ("never reach", ["169.254.169.254", "2852039166", "0xa9.254.0251.254:80", "[::ffff:a9fe:a9fe]", "fe80::1"]),
        ("never reach", ["0.0.0.0", "::", "fd00:ec2::254", "100.100.100.200", "Metadata.Google.Internal."]),
        ("a port", ["a.example:0", "a.example:70000", "ftp://a.example"]),
        ("a pattern", ["*.example.com"]),
        ("a name or an address", ["", "a b", "10.0.0.0/8", "a.example\nb", "-a", "me@a.example", "fe80::1%eth0"]),
    ],
)
def test_some_hosts_are_refused(reason, texts):
    for text in texts:
        with pytest.raises(Refusal, match=reason):
            parse_host(text)


@pytest.mark.parametrize(
    ("fields", "path", "reason"),
    [
        ({"args": ["--key={api_key}"]}, ("args", 0), "no secret has that key"),
        ({"args": ["{Db}"], "secrets": [{"key": "db", "env": "DB"}]}, ("args", 0), "no secret has that key"),
        ({"env": {"A": "x {db}"}, "secrets": [{"key": "db", "env": "DB"}]}, ("env", "A"), "only in args"),
        ({"env": {"DB": "x"}, "secrets": [{"key": "db", "env": "DB"}]}, ("secrets", 0, "env"), "each variable once"),
        ({"secrets": [{"key": "a", "env": "A"}, {"key": "a", "env": "B"}]}, ("secrets", 1, "key"), "each key once"),
        ({"secrets": [{"key": "a", "env": "NODE_OPTIONS"}]}, ("secrets", 0, "env"), "what code runs"),
        ({"secrets": [{"key": KEY, "env": "A"}]}, ("secrets", 0, "key"), "only a name"),
        ({"env": {f"TOKEN={KEY}": ""}}, ("env",), "a bad name"),
        ({"secrets": [{"key": "a", "env": " "}]}, ("secrets", 0), "is not used"),
        ({"args": ["a\0"]}, ("args", 0), "control characters"),
        ({"args": ["a"] * 201}, ("args",), "at most 200"),
        ({"args": ["a " * 4000] * 9}, (), "64 KiB"),
        ({"env": {f"TOKEN_{n}": KEY for n in range(21)}}, ("secrets",), "at most 20"),
    ],
)
def test_arguments_variables_and_secrets_must_fit_together(fields, path, reason):
    said = str(refusal(NPM | fields))

    assert paths(NPM | fields) == [path] and reason in said and KEY not in said


def test_a_name_in_another_script_takes_its_id_from_the_package():
    assert id_for_name("注文", "@acme/orders").startswith("hub:acme-orders-")


def test_two_trees_are_compared_by_name_version_and_hashes():
    def lock(*rows):
        return Lock("npm", tuple(LockedPackage(name, version, (sha,)) for name, version, sha in rows), "")

    old = lock(("gone", "1", "a"), ("same", "1", "a"), ("twice", "1", "a"), ("twice", "2", "a"))
    new = lock(("new", "1", "a"), ("same", "1", "a"), ("twice", "1", "b"), ("twice", "3", "a"))

    assert list(map(str, tree_changes(old, new))) == [
        "twice 1 (same version with other hashes)",
        "new 1 (added)",
        "gone 1 (removed)",
        "twice 1, 2 to 1, 3 (new version)",
    ]
