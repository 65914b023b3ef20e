from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

app_name = "console"
urlpatterns: list[URLPattern | URLResolver] = [
    path("", RedirectView.as_view(url="/mcp/")),
    path("", include("console.sign_in.joining")),
    path("", include("console.servers.overview")),
    path("", include("console.servers.adding")),
    path("", include("console.servers.drafts")),
    path("", include("console.policy.server_review")),
    path("", include("console.servers.detail")),
    path("", include("console.installations.installing")),
    path("", include("console.installations.detail")),
    path("", include("console.installations.connections")),
    path("", include("console.installations.tools")),
    path("", include("console.installations.trying")),
    path("", include("console.plugins.overview")),
    path("", include("console.plugins.drafts")),
    path("", include("console.plugins.detail")),
    path("", include("console.plugins.upgrading")),
    path("", include("console.workspaces.secrets")),
    path("", include("console.sessions.pages")),
    path("", include("console.workspaces.repos")),
    path("", include("console.workspaces.overview")),
    path("", include("console.workspaces.members")),
    path("", include("console.people.account")),
    path("", include("console.people.download")),
    path("", include("console.records.changelog")),
    path("", include("console.requests")),
    path("", include("console.records.activity")),
    path("", include("console.policy.release_explanation")),
]
