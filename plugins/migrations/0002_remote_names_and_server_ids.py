from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("plugins", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="plugin",
            name="needs_preview",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="plugin",
            name="stored_remote_names",
            field=models.JSONField(blank=True, default=dict, null=True),
        ),
        migrations.AddField(
            model_name="plugin",
            name="unapproved",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="pluginversion",
            name="server_ids",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="pluginversion",
            name="stored_remote_names",
            field=models.JSONField(blank=True, null=True),
        ),
    ]
