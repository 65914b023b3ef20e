"""Redis and PostgreSQL get the Hub's password only after they have shown a certificate for their name."""

import shutil

import pytest
import redis
import trustme

from tests.support.certificates import AUTHORITY
from tests.support.loopback import eventually
from tests.support.node import Worker, hubctl
from tests.support.program import needs_program
from tests.support.services import Postgres, Redis

pytestmark = [pytest.mark.services, pytest.mark.slow]

SEND_A_JOB = "from hub.celery import app; app.send_task('core.sweep', retry=False)"


class TlsRedis(Redis):
    """It serves TLS on `port`, with a certificate for localhost, and plain Redis on a socket in its folder."""

    def set_up(self):
        AUTHORITY.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")

    def command(self):
        tls = ["--tls-port", str(self.port), "--tls-cert-file", "server.pem", "--tls-key-file", "server.pem"]
        plain = ["--port", "0", "--unixsocket", "socket", "--bind", "127.0.0.1", "--tls-auth-clients", "no"]
        return [needs_program("redis-server"), *tls, *plain, "--requirepass", self.password, "--save", ""]

    def answers(self):
        return (self.folder / "socket").exists()

    def passwords_heard(self):
        """Leaves out this question's own."""
        self.asked = getattr(self, "asked", 0) + 1
        with redis.Redis(unix_socket_path=str(self.folder / "socket"), password=self.password) as client:
            counts = client.info("commandstats")
        return sum(counts.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("auth", "hello")) - self.asked


class TlsPostgres(Postgres):
    def set_up(self):
        super().set_up()
        AUTHORITY.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pem := self.folder / "tls.pem")
        pem.chmod(0o600)
        if self.account:
            shutil.chown(pem, self.account["user"])

    def command(self):
        return [*super().command(), "-l", "--ssl_cert_file=../tls.pem", "--ssl_key_file=../tls.pem"]


@pytest.fixture
def another_authority(tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "another.pem")
    return str(tmp_path / "another.pem")


def test_redis_is_verified_by_nodes_and_workers(tmp_path, another_authority):
    with TlsRedis() as server:
        url = f"rediss://:{server.password}@localhost:{server.port}/0"

        def send(url, **settings):
            return hubctl("manage", "shell", "-c", SEND_A_JOB, HUB_DATA_DIR=str(tmp_path), REDIS_URL=url, **settings)

        # An option in the URL must not take the place of the checks.
        wrong_name = send(url.replace("localhost", "127.0.0.1") + "?ssl_ciphers=HIGH")
        with Worker(HUB_DATA_DIR=str(tmp_path), REDIS_URL=url, HUB_CA_BUNDLE=another_authority) as worker:
            eventually(lambda: "certificate verify failed" in worker.log, 60)
            assert server.password not in worker.log

        assert "IP address mismatch" in wrong_name.stderr
        assert server.passwords_heard() == 0
        assert (sent := send(url + "?ssl_cert_reqs=required")).returncode == 0, sent.stderr
        assert server.passwords_heard() > 0


def test_postgresql_is_verified_when_tls_is_required(tmp_path, another_authority):
    with TlsPostgres() as server:
        url = server.url.replace("127.0.0.1", "localhost")

        def connect(url, **settings):
            code = "from django.db import connection; connection.connect()"
            return hubctl("manage", "shell", "-c", code, HUB_DATA_DIR=str(tmp_path), DATABASE_URL=url, **settings)

        assert "verify failed" in connect(f"{url}?sslmode=require", HUB_CA_BUNDLE=another_authority).stderr
        assert "verify failed" in connect(f"{url}?sslrootcert={another_authority}").stderr
        assert "does not match host name" in connect(f"{server.url}?sslmode=require").stderr
        assert (trusted := connect(f"{url}?sslmode=require")).returncode == 0, trusted.stderr
