from allauth.account.admin import EmailAddressAdmin
from allauth.account.models import EmailAddress
from allauth.socialaccount.admin import SocialAccountAdmin
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin
from django.contrib.auth.models import Group

from workspaces.admin import people, teams

__all__ = ["EmailAddressAdmin", "GroupAdmin", "SocialAccountAdmin", "people", "teams"]

# Importing their admin classes has registered these. The provider comes from the environment alone.
admin.site.unregister([Group, EmailAddress, SocialAccount, SocialApp, SocialToken])
