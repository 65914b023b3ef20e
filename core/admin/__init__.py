from django.contrib import admin

admin.site.site_header = admin.site.site_title = "Hub admin"
admin.site.index_title = "Everything in the Hub"
