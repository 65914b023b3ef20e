"""The files of marketplaces and plugins, for `GitRepo.commit` or `write_files`.

repo.commit(marketplace({"linear": plugin("linear", servers={"linear": remote(url, token="LINEAR_TOKEN")})}))
repo.commit(plugin("solo", skills=["review"]))  # a repo that holds a single plugin
"""

import json

from tests.support.git_host import Executable, Symlink

MARKETPLACE_JSON = ".claude-plugin/marketplace.json"
PLUGIN_JSON = ".claude-plugin/plugin.json"


def remote(url="https://mcp.linear.example/mcp", token=None, **fields):
    """`token` names the variable that holds its bearer token, which is written in both harnesses' forms."""
    auth = {"bearer_token_env_var": token, "headers": {"Authorization": f"Bearer ${{{token}}}"}} if token else {}
    return {"type": "http", "url": url} | auth | fields


def local(command="python3", *args, **env):
    return {"command": command, "args": list(args), "env": env}


def markdown(body="Do it well.", **front_matter):
    return "---\n" + "".join(f"{key}: {value}\n" for key, value in front_matter.items()) + f"---\n\n{body}\n"


def plugin(name="linear", *, servers=None, skills=(), commands=(), files=None, **manifest):
    """`skills` and `commands` are names. Other keywords go into plugin.json."""
    made = {PLUGIN_JSON: {"name": name, "version": "0.1.0", "description": f"The {name} plugin."} | manifest}
    if servers is not None:
        made[".mcp.json"] = {"mcpServers": servers}
    made |= {f"skills/{each}/SKILL.md": markdown(name=each, description=f"How to {each}.") for each in skills}
    made |= {f"commands/{each}.md": markdown(f"{each} $ARGUMENTS", description=f"Runs {each}.") for each in commands}
    return made | (files or {})


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def elsewhere(entry_name, url, **source):
    """An entry for a plugin in another repo. `source` may have a path, a ref and a sha."""
    return {"name": entry_name, "source": {"source": "git-subdir" if "path" in source else "url", "url": url} | source}


def marketplace(plugins=None, *, name="acme", entries=(), **fields):
    """`plugins` maps names to `plugin(...)`, each put in a folder of its name. `entries` are listed as they are."""
    plugins = plugins or {}
    listed = [{"name": each, "source": f"./{each}"} for each in plugins] + list(entries)
    files = {MARKETPLACE_JSON: {"name": name, "owner": {"name": "Acme"}, "plugins": listed} | fields}
    for each, its_files in plugins.items():
        files |= under(each, its_files)
    return files


def write_files(folder, files):
    for path, content in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Symlink):
            file.symlink_to(content.target)
        else:
            file.write_bytes(as_bytes(content))
            file.chmod(0o755 if isinstance(content, Executable) else 0o644)
    return folder


def as_bytes(content):
    content = content.text if isinstance(content, Executable) else content
    content = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
    return content.encode() if isinstance(content, str) else content
