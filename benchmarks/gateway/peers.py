"""Starts the proxies that the Hub is compared with. Each checks its caller's token and adds the server's."""

from __future__ import annotations

import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.gateway import installing
from benchmarks.gateway.client import Target
from benchmarks.gateway.processes import PROXY_CORE, free_port, serving
from benchmarks.gateway.sites import PLAIN, Site
from benchmarks.gateway.upstream import Upstream

_NGINX = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  access_log off; keepalive_requests 1000000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  client_max_body_size 0; client_body_buffer_size 16m; proxy_buffering off; proxy_buffer_size 64k;
  proxy_busy_buffers_size 64k; proxy_buffers 4 64k;
  proxy_ssl_verify on; proxy_ssl_name localhost; proxy_ssl_trusted_certificate {authority};
  upstream mcp {{ server {url.netloc}; keepalive 64; keepalive_requests 1000000000; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      if ($http_authorization != "Bearer {token}") {{ return 401; }}
      proxy_pass {url.scheme}://mcp; proxy_http_version 1.1;
      proxy_set_header Connection ""; proxy_set_header Authorization "Bearer {secret}";
    }}
  }}
}}
"""


@contextmanager
def nginx(upstream: Upstream, site: Site = PLAIN) -> Iterator[Target]:
    port, token, url = free_port(), secrets.token_hex(), urlsplit(upstream.url(site))
    with tempfile.TemporaryDirectory() as folder:
        values = {"url": url, "port": port, "token": token, "secret": site.secret, "authority": upstream.authority}
        Path(folder, "nginx.conf").write_text(_NGINX.format(**values))
        with serving(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"], port, PROXY_CORE, {}) as server:
            yield Target("nginx", server, url.path, [token])


@contextmanager
def fastmcp(upstream: Upstream, site: Site = PLAIN) -> Iterator[Target]:
    port, token = free_port(), secrets.token_hex()
    command = [str(installing.fastmcp()), "-P", str(Path(__file__).with_name("fastmcp_proxy.py")), str(port)]
    settings = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off", "FASTMCP_LOG_LEVEL": "WARNING"}
    settings |= {"SSL_CERT_FILE": str(upstream.authority)}
    with serving([*command, upstream.url(site), token, site.secret], port, PROXY_CORE, settings) as server:
        yield Target("FastMCP", server, "/mcp", [token])


def nginx_version() -> str:
    return subprocess.run(["nginx", "-v"], capture_output=True, text=True, check=True).stderr.split("/")[1].split()[0]
