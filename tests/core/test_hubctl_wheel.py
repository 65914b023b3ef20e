import io
import re
import sys
import time
import zipfile
from importlib.metadata import PathDistribution, packages_distributions

import grimp

from core.hubctl_wheel import PACKAGES, build_wheel, current_wheel


def test_the_wheel_requires_exactly_the_libraries_that_hubctl_imports():
    graph = grimp.build_graph(*PACKAGES, include_external_packages=True, cache_dir=None)
    imported = {module.partition(".")[0] for module in graph.find_upstream_modules("hubctl", as_package=True)}
    libraries, providers = imported - {*PACKAGES, *sys.stdlib_module_names}, packages_distributions()
    root = zipfile.Path(io.BytesIO(current_wheel().content))
    wheel = PathDistribution(next(each for each in root.iterdir() if each.name.endswith(".dist-info")))

    required = {re.match(r"[\w-]+", each)[0] for each in wheel.requires}

    # pydantic brings pydantic_core.
    assert required == {providers[each][0].lower() for each in libraries - {"pydantic_core"}}


def test_the_same_files_give_the_same_bytes_and_any_other_a_new_version(monkeypatch):
    files = {"hubctl/a.py": b"a = 1", "hubctl/b.py": b""}
    first = build_wheel(files)
    monkeypatch.setattr(time, "time", lambda: 2_000_000_000.0)

    assert build_wheel(dict(reversed(files.items()))) == first
    others = [files | {"hubctl/a.py": b"a = 2"}, files | {"hubctl/c.py": b""}]
    assert len({first.version, *(build_wheel(each).version for each in others)}) == 3
