import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from formats.manifests.definition import HeaderSecret
from formats.manifests.folders import read_folder
from hubctl.main import app
from tests.formats.samples import package_files, tgz, zipped


def hubctl(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def folder(tmp_path):
    for name, content in package_files().items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def test_a_folder_either_of_its_files_and_archives_of_it_pass(folder):
    (folder / "a.tgz").write_bytes(tgz(package_files("package/")))
    (folder / "misnamed.tgz").write_bytes(zipped(package_files()))

    for path in ["", "kndl.json", "a.tgz", "misnamed.tgz"]:
        result = hubctl("check", folder / path)
        assert result.exit_code == 0 and result.output.startswith("@acme/linear-mcp 1.2.0 is valid")


def test_a_refused_package_exits_1_with_one_problem_a_line(folder):
    (folder / "package.json").unlink()
    (folder / "kndl.json").write_text('{"displayName": "x"}')

    result = hubctl("check", folder)

    assert result.exit_code == 1
    assert result.output == "package.json: The file is missing from the folder.\nkndl.json: mcp.url is missing.\n"


def test_a_symlinked_manifest_is_refused_as_the_hub_would(folder):
    (folder / "kndl.json").rename(folder / "real.json")
    (folder / "kndl.json").symlink_to("real.json")

    assert hubctl("check", folder).output.startswith("kndl.json: The file is a link")


def test_a_missing_path_is_one_line(tmp_path):
    result = hubctl("check", tmp_path / "gone")

    assert (result.exit_code, result.output) == (1, f"{tmp_path}/gone: No such file or directory.\n")


def test_init_and_check_need_neither_django_nor_a_data_folder(tmp_path):
    script = "import sys; sys.modules['django'] = None; from hubctl.main import main; main()"
    for command in ["init", "check"]:
        arguments = [sys.executable, "-c", script, command, "."]
        subprocess.run(arguments, cwd=tmp_path, env={"HOME": str(tmp_path)}, check=True)

    assert {file.name for file in tmp_path.iterdir()} == {"package.json", "kndl.json"}


@pytest.mark.parametrize("auth", ["none", "headers", "oauth"])
def test_init_writes_a_package_named_after_its_folder(tmp_path, auth):
    folder = tmp_path / "new" / "Linear MCP"

    assert hubctl("init", folder, "--auth", auth).exit_code == 0

    package = read_folder(folder)
    assert (package.name, package.definition.auth_type) == ("linear-mcp", auth)


def test_init_takes_a_name_a_url_and_headers_but_keeps_no_key(tmp_path):
    flags = ["--name", "@acme/x", "--url", "https://x.example/mcp", "--header", "Authorization: Bearer hunter2"]

    hubctl("init", tmp_path, *flags, "--header", "X-Team-Id")

    package = read_folder(tmp_path)
    assert (package.name, package.definition.url) == ("@acme/x", "https://x.example/mcp")
    assert package.definition.secrets == (
        HeaderSecret("apiKey", "API key", "Authorization", "Bearer {value}"),
        HeaderSecret("teamId", "X-Team-Id", "X-Team-Id"),
    )


def test_init_writes_nothing_if_either_file_is_there(tmp_path):
    (tmp_path / "kndl.json").write_text("{}")

    assert hubctl("init", tmp_path).exit_code == 1
    assert [json.loads(file.read_text()) for file in tmp_path.iterdir()] == [{}]


def test_init_writes_nothing_for_bad_flags(tmp_path):
    result = hubctl("init", tmp_path / "new", "--name", "Bad", "--url", "ftp://x")

    assert (result.exit_code, len(result.output.splitlines())) == (1, 2)
    assert not (tmp_path / "new").exists()
