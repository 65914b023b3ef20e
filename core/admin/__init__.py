from django.contrib import admin

from core.admin import jobs

__all__ = ["jobs"]

admin.site.site_header = admin.site.site_title = "Hub admin"
admin.site.index_title = "Everything in the Hub"
