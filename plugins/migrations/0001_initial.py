import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("workspaces", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Bundle",
            fields=[
                ("sha256", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("content", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="GitCredential",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("prefix", models.CharField(max_length=2048, verbose_name="URL prefix")),
                ("username", models.CharField(blank=True, max_length=200, verbose_name="user name")),
                ("app_id", models.CharField(blank=True, max_length=200, verbose_name="GitHub App id")),
                ("api_url", models.CharField(blank=True, max_length=2048, verbose_name="GitHub API URL")),
                ("sealed", models.BinaryField()),
                ("set_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["prefix", "id"],
            },
        ),
        migrations.CreateModel(
            name="PluginVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("marketplace", models.CharField(blank=True, max_length=80)),
                ("url", models.CharField(max_length=2048)),
                ("commit", models.CharField(max_length=64)),
                ("sha256", models.CharField(db_index=True, max_length=64)),
                ("stored_contents", models.JSONField()),
                ("heads", models.JSONField()),
                ("read_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="PluginDraft",
            fields=[
                ("clone_url", models.CharField(max_length=2048, verbose_name="clone URL")),
                ("ref", models.CharField(blank=True, max_length=255)),
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(blank=True, max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[("reading", "Reading"), ("ready", "Ready"), ("refused", "Refused")],
                        default="reading",
                        max_length=10,
                    ),
                ),
                ("problems", models.JSONField(default=list)),
                ("listing", models.JSONField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("requested_at", models.DateTimeField(blank=True, null=True)),
                (
                    "reader",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="plugin_drafts",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="plugin_drafts",
                        to="workspaces.workspace",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="drafts",
                        to="plugins.pluginversion",
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="GitGrant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("session_repos", models.JSONField(blank=True, default=list)),
                (
                    "credential",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="grants", to="plugins.gitcredential"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="git_grants",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("credential", "workspace"), name="one_grant_each")],
            },
        ),
        migrations.CreateModel(
            name="Plugin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("clone_url", models.CharField(max_length=2048, verbose_name="clone URL")),
                ("ref", models.CharField(blank=True, max_length=255)),
                ("position", models.PositiveIntegerField()),
                ("name", models.CharField(max_length=64)),
                ("follow", models.BooleanField(default=False)),
                ("replace", models.JSONField(blank=True, default=dict)),
                ("added_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("chosen_by", models.CharField(blank=True, max_length=150)),
                ("heads", models.JSONField(blank=True, default=dict)),
                ("read_problems", models.JSONField(blank=True, default=list)),
                ("install_problems", models.JSONField(blank=True, default=list)),
                ("reads_asked", models.PositiveIntegerField(default=0)),
                ("reads_begun", models.PositiveIntegerField(default=0)),
                ("reads_done", models.PositiveIntegerField(default=0)),
                ("read_at", models.DateTimeField(blank=True, null=True, verbose_name="last read")),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="plugins", to="workspaces.workspace"
                    ),
                ),
                (
                    "current",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="current_for",
                        to="plugins.pluginversion",
                    ),
                ),
                (
                    "waiting",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="waiting_for",
                        to="plugins.pluginversion",
                    ),
                ),
            ],
            options={
                "ordering": ["workspace_id", "position"],
                "constraints": [models.UniqueConstraint(fields=("workspace", "name"), name="one_plugin_per_name")],
            },
        ),
    ]
