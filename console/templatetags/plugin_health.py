"""Lets a template show whether plugins work for the person who looks."""

from __future__ import annotations

from collections.abc import Iterable

from django import template

from plugins.health import PluginHealth, health_by_plugin
from plugins.models import Plugin

register = template.Library()


@register.simple_tag(takes_context=True)
def with_health(context: template.Context, plugins: Iterable[Plugin]) -> list[tuple[Plugin, PluginHealth]]:
    """Each plugin of a list, with how it works for the person who looks."""
    listed = list(plugins)
    found = health_by_plugin(listed, context["request"].user.pk)
    return [(plugin, found[plugin.pk]) for plugin in listed]
