from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import psycopg
import pytest
from django.utils import timezone

from core.models import Job
from tests.hub.outside import MOUNTED, Outside
from tests.hub.support import KEY, OTHER_KEY, SECRET_KEY, OwnHub, ask, repeatedly, scrape, total
from tests.support.loopback import eventually
from tests.support.node import Node, Worker, hubctl
from tests.support.ports import free_port
from tests.support.services import Redis

pytestmark = pytest.mark.services


@pytest.mark.timeout(400)
def test_nodes_with_no_shared_disk_start_together_and_change_their_vault_key_while_serving(postgres, closing, tmp_path):
    url, port = postgres.new_database(), free_port()
    shared = {"DATABASE_URL": url, "REDIS_URL": closing(Redis()).start().url, "HUB_DATA_DIR": str(tmp_path / "none")}
    shared |= {"HUB_SECRET_KEY": SECRET_KEY, "HUB_VAULT_KEYS": KEY, "HUB_PUBLIC_URL": f"http://127.0.0.1:{port}"}
    one, two, worker = everyone = [
        closing(kind(wait=False, **shared)) for kind in (partial(Node, port=port), Node, Worker)
    ]
    for process in everyone:
        process.wait_until_up()

    with psycopg.connect(url) as database:
        assert not database.execute("SELECT 1 FROM django_migrations GROUP BY app, name HAVING count(*) > 1").fetchall()
    hub, outside = OwnHub(one), closing(Outside())
    outside.server.session_id = "the-servers-own"
    outside.furnish(hub)
    agent = hub.start_session()
    given = {"Mcp-Session-Id": agent.rpc("initialize").headers["Mcp-Session-Id"]}
    assert agent.through(two).call(headers=given).error is None
    assert [workspace["name"] for workspace in ask(hub, two, "workspaces/")["results"]].count("default") == 1

    def roll_out(*keys):
        for restarted, serving in [(one, two), (two, one)]:
            with repeatedly(lambda serving=serving: agent.through(serving).call().error, threads=1) as errors:
                assert restarted.stop() == 0
                restarted.environment["HUB_VAULT_KEYS"] = ",".join(keys)
                restarted.start()
            assert set(errors) == {None}
            # What one seals, the other must open.
            hub.post(f"{restarted.url}/api/v1/secrets/", {"workspace": "acme", "name": "REGION_KEY", "value": MOUNTED})
            assert hub.post(f"{serving.url}/api/v1/{agent.path}launch/")["environment"] == {"REGION_KEY": MOUNTED}

    assert worker.stop() == 0
    roll_out(KEY, OTHER_KEY)
    roll_out(OTHER_KEY, KEY)
    too_early = hubctl("worker", **shared | {"HUB_VAULT_KEYS": OTHER_KEY})
    assert too_early.returncode == 1 and "Wrong vault key" in too_early.stderr
    assert "Only earlier backups need the other keys" in one.hubctl("manage", "rotate_vault_key").stdout
    roll_out(OTHER_KEY)

    worker.environment["HUB_VAULT_KEYS"] = OTHER_KEY
    worker.start()
    outside.check(OwnHub(two, token=hub.token))
    assert [process.errors for process in everyone] == [[], [], []]
    assert not (tmp_path / "none").exists()


def test_nodes_that_start_together_on_one_data_folder_migrate_once_and_agree_on_keys(closing, tmp_path, server):
    one, two = nodes = [closing(Node(wait=False, HUB_DATA_DIR=str(tmp_path))) for _ in range(2)]
    for node in nodes:
        node.wait_until_up()

    hub = OwnHub(one)
    hub.set_up(server)

    assert hub.start_session().through(two).call().error is None
    assert one.entries == two.entries == []


def test_periodic_work_runs_once_among_several_workers(hub, closing):
    closing(Worker(HUB_PUBLIC_URL=hub.url))
    with psycopg.connect(hub.node.environment["DATABASE_URL"], autocommit=True) as database:
        database.execute("CREATE TABLE runs (name text)")
        database.execute(
            "CREATE FUNCTION count_run() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN INSERT INTO runs VALUES (NEW.name); RETURN NEW; END'"
        )
        database.execute(
            "CREATE TRIGGER count_run AFTER UPDATE OF attempts ON core_job FOR EACH ROW "
            "WHEN (NEW.periodic AND NEW.state = 'running') EXECUTE FUNCTION count_run()"
        )
        try:
            periodic = Job.objects.filter(periodic=True)
            periodic.update(due_at=timezone.now())
            eventually(lambda: not periodic.filter(due_at__lt=timezone.now() + timedelta(seconds=20)).exists(), 60)
            runs = [name for (name,) in database.execute("SELECT name FROM runs")]
        finally:
            database.execute("DROP FUNCTION count_run CASCADE; DROP TABLE runs")

    assert sorted(runs) == sorted(periodic.values_list("name", flat=True)) != []


def test_a_burst_of_requests_does_not_use_up_postgresqls_connections(hub):
    """The server takes 100."""
    with psycopg.connect(hub.node.environment["DATABASE_URL"]) as database, ThreadPoolExecutor(120) as threads:
        database.execute("LOCK workspaces_apitoken")
        replies = [threads.submit(hub.request, "GET", "me/") for _ in range(120)]
        eventually(lambda: database.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0] >= 20)
        eventually(lambda: total(scrape(hub.node), "process_open_fds") > 140)
        database.rollback()

    assert {reply.result().status_code for reply in replies} == {200}


def test_several_processes_on_one_port_serve_count_and_stop_as_one(closing, tmp_path, server):
    node = closing(Node("--workers", "2", HUB_DATA_DIR=str(tmp_path)))
    hub = OwnHub(node)
    hub.set_up(server)
    agent = hub.start_session()
    eventually(lambda: total(scrape(node), "hub_ready") == 2, 60)

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(lambda _: agent.call().error, range(60))) == {None}

    eventually(lambda: total(scrape(node), "hub_gateway_calls_total", outcome="ok") == 60)
    assert node.stop() == 0
    assert node.entries == []
