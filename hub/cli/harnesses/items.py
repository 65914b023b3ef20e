"""Skills and commands, rewritten for harnesses that don't read them as Claude Code does."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path

from core.refusal import Refusal
from plugins.contents import PLUGIN_ROOT, Item

SKILL_MD = "SKILL.md"
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n.*?^---[ \t]*$\n*", re.DOTALL | re.MULTILINE)


def write_skill(skill: Item, root: Path, folder: Path) -> None:
    """Its front matter is written anew: Claude Code loads YAML that the others refuse, or that lacks a name."""
    source = inside(root, skill)
    text = _body(source / SKILL_MD, root).replace("${CLAUDE_SKILL_DIR}", str(source))
    write_markdown(folder / SKILL_MD, text, name=skill.name, description=skill.description or skill.name)


def copy_without_skills(root: Path, target: Path) -> None:
    """Every other file keeps its place, since skills link to files elsewhere in their plugin."""
    shutil.copytree(root, target, ignore=shutil.ignore_patterns(SKILL_MD))


def command_text(command: Item, root: Path) -> str:
    return _body(inside(root, command), root)


def _body(file: Path, root: Path) -> str:
    text = _FRONT_MATTER.sub("", file.read_text("utf-8-sig", errors="replace"))
    return text.replace(f"${{{PLUGIN_ROOT}}}", str(root))


def write_markdown(file: Path, text: str, **fields: str) -> None:
    # A JSON string is a YAML one.
    front = "".join(f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items())
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"---\n{front}---\n\n{text}", "utf-8")


def inside(root: Path, item: Item) -> Path:
    path = (root / item.path).resolve()
    if not path.is_relative_to(root.resolve()):
        raise Refusal(f"{item.name} lies outside the plugin.")
    return path
