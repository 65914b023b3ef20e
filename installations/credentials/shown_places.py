"""The facts of a form for values that must still hold when it is saved, for the console and for admin."""

from __future__ import annotations

from formats.manifests.definition import Definition


def where_values_go(definition: Definition) -> dict[str, str]:
    if (program := definition.program) is None:
        return {"The server's origin": definition.origin}
    hosts = ", ".join(sorted(map(str, program.hosts))) or "empty"
    return {"The server's package": f"{program.package} from {program.registry}", "Its list of hosts": hosts}
