"""Django admin, where operators work. Django finds this module, and importing the others registers their pages."""

from allauth.account.admin import EmailAddressAdmin
from allauth.account.models import EmailAddress
from allauth.socialaccount.admin import SocialAccountAdmin
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin
from django.contrib.auth.models import Group

from operators import jobs, registered_clients, sessions, sites
from operators.installations import credentials, installations, setups
from operators.people import accounts, groups
from operators.plugins import git_credentials, plugins
from operators.policy import endpoints, signing_keys
from operators.records import approvals, calls, changelog
from operators.servers import revisions, servers
from operators.workspaces import members_and_repos, secrets, workspaces

__all__ = [
    "EmailAddressAdmin", "GroupAdmin", "SocialAccountAdmin", "accounts", "approvals", "calls", "changelog",
    "credentials", "endpoints", "git_credentials", "groups", "installations", "jobs", "members_and_repos", "plugins",
    "registered_clients", "revisions", "secrets", "servers", "sessions", "setups", "signing_keys", "sites",
    "workspaces",
]  # fmt: skip

admin.site.site_header = admin.site.site_title = "Hub admin"
admin.site.index_title = "Everything in the Hub"
# Importing their admin classes has registered these. The provider comes from the environment alone.
admin.site.unregister([Group, EmailAddress, SocialAccount, SocialApp, SocialToken])
