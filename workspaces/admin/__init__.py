from allauth.account.admin import EmailAddressAdmin
from allauth.account.models import EmailAddress
from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin
from django.contrib.auth.models import Group

from workspaces.admin import people, teams

__all__ = ["EmailAddressAdmin", "GroupAdmin", "people", "teams"]

# Importing their admin classes has registered these. The Hub has no use for either.
admin.site.unregister([Group, EmailAddress])
