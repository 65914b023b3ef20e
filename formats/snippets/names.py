"""Proposes a name for a server of which only the URL or the package is known."""

from __future__ import annotations

import re

from formats.manifests.rules import MAX_NAME_LENGTH
from formats.urls.origins import is_loopback, parse_url

# These say nothing about which server it is.
_COMMON_WORD = re.compile(r"mcp|api|www|app|servers?|remote|gateway|sse|http|stream(able)?|corp|prod|[a-z]?\d*")
_IP_ADDRESS = re.compile(r"[\d.]+|.*:.*")
# The label before the last is part of the ending in acme.co.uk and in orders.default.svc.cluster.local.
_ENDING = re.compile(r"\.((co|com|org|net|ac|gov)\.[a-z]{2}|[^.]+\.svc(\.cluster\.local)?|[^.]+)$")
# Under these domains the first label is the server's own, and the rest is its hosting.
_HOSTING = (
    ".workers.dev", ".vercel.app", ".netlify.app", ".fly.dev", ".onrender.com", ".run.app", ".railway.app",
    ".herokuapp.com", ".azurewebsites.net", ".azurecontainerapps.io", ".azure-api.net", ".amazonaws.com",
    ".fastmcp.app", ".hf.space", ".ngrok.app", ".ngrok-free.app", ".trycloudflare.com", ".ts.net",
)  # fmt: skip
_SPELLINGS = {
    "githubcopilot": "GitHub", "github": "GitHub", "gitlab": "GitLab", "googleapis": "Google", "datadoghq": "Datadog",
    "huggingface": "Hugging Face", "paypal": "PayPal", "hubspot": "HubSpot", "deepwiki": "DeepWiki", "aws": "AWS",
    "posthog": "PostHog", "pagerduty": "PagerDuty", "openai": "OpenAI", "squareup": "Square",
    "notionhq": "Notion", "openapi": "OpenAPI", "mongodb": "MongoDB", "mysql": "MySQL", "oauth": "OAuth",
}  # fmt: skip


def proposed_name(url: str) -> str:
    """Linear for https://mcp.linear.app/mcp, and Cloudflare Docs for https://docs.mcp.cloudflare.com/mcp."""
    parsed = parse_url(url)
    host = (parsed.raw_host or "").rstrip(".")
    if is_loopback(host) or _IP_ADDRESS.fullmatch(host):
        fallback = f"Local server {parsed.port}" if is_loopback(host) else f"Server at {host}"
        return _name(parsed.path.lower().split("/")) or fallback
    labels = _ENDING.sub("", host).split(".")
    # The owner's label goes first, then what the labels before it add.
    return _name(labels[:1] if host.endswith(_HOSTING) else labels[::-1]) or host[:MAX_NAME_LENGTH]


def name_of_package(package: str) -> str:
    """Time for mcp-server-time, and Playwright for @playwright/mcp."""
    scope, _, name = package.lower().rpartition("/")
    return _name([name]) or _name([scope]) or package[:MAX_NAME_LENGTH]


def is_shared_domain(domain: str) -> bool:
    """Whether anyone can get a name under it, as under com, co.uk and workers.dev."""
    return f".{domain}".endswith(_HOSTING) or bool(_ENDING.fullmatch(f".{domain}"))


def _name(labels: list[str]) -> str:
    words = [word for label in labels for word in re.findall("xn--.*|[a-z0-9]+", label)]
    telling = [spelled(word) for word in dict.fromkeys(words) if not _COMMON_WORD.fullmatch(word)]
    return " ".join(telling[:4])[:MAX_NAME_LENGTH].strip()


def spelled(word: str) -> str:
    # An international label stays in ASCII, in which it can't pass for another.
    return word if word.startswith("xn--") else _SPELLINGS.get(word) or word.capitalize()
