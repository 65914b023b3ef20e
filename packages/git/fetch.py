"""Fetches one commit of a repo, or lists its refs, in a child process. Packages and plugins both use this."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from dulwich.object_store import ObjectStoreGraphWalker
from dulwich.objects import ObjectID
from dulwich.refs import Ref

from formats.git_source import COMMIT_ID, GitSource
from formats.refusal import Refusal
from formats.text import quoted_line
from formats.urls.origins import host_of
from packages.child_process import ChildFailed, OutOfMemory, OutOfTime, run_in_child
from packages.git.smart_http import MEGABYTE, GitClient, Remote
from packages.git.tree import Tree

MEMORY_BYTES = 1024 * MEGABYTE
BRANCHES, TAGS = "refs/heads/", "refs/tags/"
T = TypeVar("T")


@dataclass(frozen=True)
class Fetched(Generic[T]):
    source: GitSource
    commit: str
    result: T


def fetch_commit(remote: Remote, ref: str, folder: str, read: Callable[[Tree, str], T]) -> Fetched[T]:
    """`read` is called in the child with the commit's tree and the folder, under `run_in_child`'s rules."""
    asked = GitSource(remote.url, ref, folder)
    ref, folder, commit, result = _in_child(remote, partial(_fetch_and_read, remote, asked, read))
    return Fetched(GitSource(remote.url, ref, folder), commit, result)


def list_refs(remote: Remote, prefixes: list[str]) -> dict[str, str]:
    """The commit of each ref whose full name starts with one of the prefixes."""
    return _in_child(remote, partial(_list_refs, remote, prefixes))


def full_names(ref: str) -> list[str]:
    """What a ref may stand for. As in git, a tag goes before a branch of the same name."""
    return [ref] if ref.startswith("refs/") else [TAGS + ref, BRANCHES + ref] if ref else ["HEAD"]


def no_such_ref(ref: str) -> Refusal:
    if not ref:
        return Refusal("The repo is empty, or has no default branch: name a ref.", field="ref")
    problem = f"The repo has no branch or tag {ref}."
    if re.fullmatch("[0-9a-fA-F]{4,39}", ref):
        problem += " If that is a commit, give all 40 characters of its id: git can't fetch by a short one."
    return Refusal(problem, field="ref")


def _in_child(remote: Remote, call: Callable[[], T]) -> T:
    try:
        return run_in_child(call, seconds=remote.seconds, memory_bytes=MEMORY_BYTES)
    except OutOfTime:
        raise Refusal(f"Fetching from {host_of(remote.url)} took more than {remote.seconds:g} s.") from None
    except OutOfMemory:
        raise Refusal("The repo unpacks to more than the Hub has room to read.", code="too_large") from None
    except ChildFailed:
        raise Refusal("The Hub failed while reading this repo; its log says why.") from None


def _list_refs(remote: Remote, prefixes: list[str]) -> dict[str, str]:
    client = GitClient(remote)
    with _bad_answers_refused(remote):
        refs = client.at_either_url(partial(client.get_refs, ref_prefix=[p.encode() for p in prefixes])).refs
    named = {name.decode(errors="replace"): (target or b"").decode(errors="replace") for name, target in refs.items()}
    # "tag^{}" is the commit behind an annotated tag.
    commits = {name: named.get(name + "^{}", target) for name, target in named.items() if not name.endswith("^{}")}
    return {name: commit for name, commit in commits.items() if COMMIT_ID.fullmatch(commit)}


def _fetch_and_read(remote: Remote, source: GitSource, read: Callable[[Tree, str], T]) -> tuple[str, str, str, T]:
    client, pack = GitClient(remote), io.BytesIO()
    wanted: list[ObjectID] = []
    by_id = bool(COMMIT_ID.fullmatch(source.ref))

    def choose(refs: Mapping[Ref, ObjectID], depth: int | None = None) -> list[ObjectID]:
        nonlocal source
        if by_id:
            wanted[:] = [ObjectID(source.ref.encode())]
        else:
            source, name = _resolve_ref(source, refs)
            wanted[:] = [refs[name]]
        return wanted

    fetch = partial(
        client.fetch_pack,
        determine_wants=choose,
        graph_walker=ObjectStoreGraphWalker([], lambda _: []),
        pack_data=pack.write,
        depth=1,
        ref_prefix=[name.encode() for name in full_names(source.ref)],
    )
    with _bad_answers_refused(remote):
        try:
            client.at_either_url(fetch)
        except (Refusal, MemoryError):
            raise
        except Exception:
            # No listing tells which commits a repo has, and hosts differ in how they say no.
            if by_id and wanted and not pack.tell():
                raise Refusal(f"The repo has no commit {source.ref}.", field="ref") from None
            raise
        pack.seek(0)
        tree = Tree(pack, wanted[0])
        tree.require_folder(source.folder)
    return source.ref, source.folder, tree.commit, read(tree, source.folder)


def _resolve_ref(asked: GitSource, refs: Container[Ref]) -> tuple[GitSource, Ref]:
    source = asked
    while True:
        for name in full_names(source.ref):
            if Ref(name.encode()) in refs:
                return source, Ref(name.encode())
        if not (source.ref and source.folder):
            break
        # A pasted /tree/release/1.0/linear does not say where its ref ends.
        step, _, folder = source.folder.partition("/")
        source = replace(source, ref=f"{source.ref}/{step}", folder=folder)
    raise no_such_ref(asked.ref)


@contextmanager
def _bad_answers_refused(remote: Remote) -> Iterator[None]:
    try:
        yield
    except (Refusal, MemoryError):
        raise
    # dulwich has no one type for a malformed answer.
    except Exception as error:
        # A host's own words may repeat the credential that it was sent.
        words = "" if remote.authorization else str(error).strip()
        cause = quoted_line(words or type(error).__name__, 120)
        raise Refusal(f"{host_of(remote.url)} sent an answer that the Hub can't read as git: {cause}") from None
