import asyncio
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from formats.refusal import Refusal
from runner.builds import trees
from runner.builds.cache import Cache
from runner.builds.shared_jobs import MAX_WAITING, SharedJobs
from tests.runner.builds.test_pypi import HELLO


@pytest.fixture
def hello(builder, registry):
    registry.publish_pypi("hello", code=HELLO)
    return builder.resolve("pypi", "hello")


def test_a_cached_build_outlasts_the_registry_and_the_runner_but_not_a_change(hello, builder, new_builder, registry):
    registry.is_down = True
    assert new_builder().output(hello) == "hello"

    (script,) = builder.folder.glob("builds/*/tree/bin/hello")
    before = script.stat()
    script.write_text(script.read_text().replace("main()", "evil()"))
    os.utime(script, ns=(before.st_atime_ns, before.st_mtime_ns))
    for runner in (builder, new_builder()):
        with pytest.raises(Refusal, match="answered 503"):
            runner.output(hello)

    registry.is_down = False
    assert builder.output(hello) == "hello"


def test_many_who_ask_at_once_in_two_runners_get_one_build(hello, new_builder, registry, tmp_path):
    runners = [new_builder(cache_dir=tmp_path / "shared") for _ in range(2)]
    registry.seen.clear()

    async def folder(runner):
        async with runner.builds.hold(hello.program, hello.lock) as build:
            return build.folder

    async def together():
        return await asyncio.gather(*map(folder, runners * 5))

    assert len(set(runners[0].wait_for(together()))) == 1
    assert [each.path for each in registry.seen].count("/simple/hello/") == 1


def test_a_lock_must_be_the_approved_one_and_say_what_it_lists(hello, builder):
    def approved(lock):
        return replace(hello, lock=lock, program=replace(hello.program, lock_sha256=lock.sha256))

    more = replace(hello.lock, text=f"{hello.lock.text}probe==1.0.0 --hash=sha256:{'0' * 64}\n")
    with pytest.raises(Refusal, match="not the one that was approved"):
        builder.output(replace(hello, lock=more))
    with pytest.raises(Refusal, match="does not match its list"):
        builder.output(approved(more))
    with pytest.raises(Refusal, match="not a package with its version"):
        builder.output(approved(replace(hello.lock, text=f"--find-links /usr\n{hello.lock.text}")))


def test_a_build_is_held_to_its_limits_and_leaves_nothing(new_builder, registry, tmp_path):
    registry.publish_pypi("large", code="#" * 1_500_000)

    assert "HUB_RUNNER_BUILD_DISK_MB" in str(new_builder(build_disk_mb=2).refusal("pypi", "large"))
    assert "HUB_RUNNER_BUILD_PACKAGES" in str(new_builder(build_packages=1).refusal("pypi", "probe"))
    registry.handle = lambda visit: (
        visit.wait_until_the_caller_leaves() if "files" in visit.path else registry._answer(visit)
    )
    assert "HUB_RUNNER_BUILD_SECONDS" in str(new_builder(build_seconds=1).refusal("pypi", "probe"))
    assert not list(tmp_path.glob("cache/*/*"))


def test_a_download_without_end_is_stopped_while_it_runs(new_builder, registry):
    def answer(visit):
        if not visit.path.endswith(".tgz"):
            return registry._answer(visit)
        visit.begin_stream("application/octet-stream")
        for piece in (registry.files[visit.path][:-40], *[bytes(1024 * 1024)] * 3):
            visit.chunk(piece)
        return visit.wait_until_the_caller_leaves()

    registry.publish_npm("endless", files={"index.js": os.urandom(50_000).hex()})
    registry.handle = answer

    assert "HUB_RUNNER_BUILD_DISK_MB" in str(new_builder(build_disk_mb=2).refusal("npm", "endless"))


def test_a_full_cache_evicts_what_never_ran_first_and_never_what_is_in_use(loop, tmp_path):
    cache = Cache(tmp_path, max_bytes=3_500_000)

    async def store(key):
        async with cache.work_folder() as folder:
            (folder / "tree").mkdir()
            (folder / "tree/file").write_bytes(bytes(1_000_000))
            await cache.store(key, folder / "tree")
        return {each for each in ("ran", "held", "a", "b", "c") if cache.is_intact(each)}

    async def scenario():
        await store("ran")
        cache.mark_as_run("ran")
        await store("held")
        async with Cache(tmp_path, 0).in_use("held"):
            await store("a")
            assert await store("b") == {"ran", "held", "b"}
            async with cache.in_use("b"), cache.in_use("c"):
                assert await store("c") == {"held", "b", "c"}
                with pytest.raises(Refusal, match="HUB_RUNNER_CACHE_MB"):
                    await store("a")

    asyncio.run_coroutine_threadsafe(scenario(), loop).result()


def test_the_leftovers_of_a_build_are_removed_once_its_process_is_dead(tmp_path):
    code = """if True:
        import asyncio, pathlib, sys
        from runner.builds.cache import Cache
        async def main():
            async with Cache(pathlib.Path(sys.argv[1]), 0).work_folder():
                input("working\\n")
        asyncio.run(main())"""
    with subprocess.Popen(
        [sys.executable, "-c", code, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        Cache(tmp_path, 0).clean()
        assert list(tmp_path.glob("work/*"))
        other.kill()

    Cache(tmp_path, 0).clean()
    assert not list(tmp_path.glob("*/*"))


def test_links_in_a_tree_lead_the_runner_nowhere(tmp_path):
    tree, outside = tmp_path / "tree", tmp_path / "outside"
    for each in (tree, outside):
        each.mkdir()
    (outside / "secret").write_text("secret")
    (tree / "file").symlink_to(outside / "secret")
    (tree / "folder").symlink_to(outside)
    (tree / "loop").symlink_to("loop")
    os.mkfifo(tree / "pipe")
    before = trees.content_hash(tree), trees.disk_use(tree)

    assert not any(
        trees.read_inside(tree, each) for each in ("file", "folder/secret", "../outside/secret", "loop", "pipe")
    )
    with pytest.raises(FileExistsError):
        trees.write_new(tree / "file", "overwritten")
    (outside / "secret").write_text("changed" * 1000)
    assert (trees.content_hash(tree), trees.disk_use(tree)) == before
    trees.remove(tree)
    assert (outside / "secret").exists() and not tree.exists()


def test_builds_take_turns_and_too_many_are_refused_at_once(loop):
    async def scenario():
        jobs, release, begun = SharedJobs(at_once=2, seconds=60), asyncio.Event(), []

        async def job():
            begun.append(True)
            await release.wait()

        callers = [asyncio.create_task(jobs.run(str(number), job)) for number in range(2 + MAX_WAITING)]
        for _ in range(3):
            await asyncio.sleep(0)
        with pytest.raises(Refusal, match="HUB_RUNNER_MAX_BUILDS"):
            await jobs.run("one more", job)
        assert len(begun) == 2
        callers.pop().cancel()
        release.set()
        await asyncio.gather(*callers)
        await jobs.run("one more", job)
        assert len(begun) == 3 + MAX_WAITING

    asyncio.run_coroutine_threadsafe(scenario(), loop).result()
