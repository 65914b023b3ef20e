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
            name="Server",
            fields=[
                (
                    "source_kind",
                    models.CharField(
                        choices=[("git", "Git"), ("upload", "Upload"), ("hub", "Hub-only"), ("plugin", "Plugin")],
                        max_length=10,
                        verbose_name="source",
                    ),
                ),
                ("git_url", models.CharField(blank=True, max_length=2048)),
                ("git_folder", models.CharField(blank=True, max_length=1024)),
                ("id", models.CharField(max_length=214, primary_key=True, serialize=False)),
                ("added_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("icon_sha256", models.CharField(blank=True, db_index=True, max_length=64)),
                ("newer_ref", models.CharField(blank=True, max_length=1024)),
                ("newer_label", models.CharField(blank=True, max_length=1024)),
                (
                    "added_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "verbose_name": "MCP server",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("version", models.CharField(blank=True, max_length=256)),
                ("git_ref", models.CharField(blank=True, max_length=1024)),
                ("commit", models.CharField(blank=True, max_length=64)),
                ("manifest", models.JSONField()),
                ("display_name", models.CharField(max_length=80)),
                ("origin", models.CharField(db_index=True, max_length=300)),
                ("made_by", models.CharField(max_length=150)),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["server_id", "-number"],
            },
        ),
        migrations.CreateModel(
            name="Draft",
            fields=[
                (
                    "source_kind",
                    models.CharField(
                        choices=[("git", "Git"), ("upload", "Upload"), ("hub", "Hub-only"), ("plugin", "Plugin")],
                        max_length=10,
                        verbose_name="source",
                    ),
                ),
                ("git_url", models.CharField(blank=True, max_length=2048)),
                ("git_folder", models.CharField(blank=True, max_length=1024)),
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "state",
                    models.CharField(
                        choices=[("reading", "Reading"), ("ready", "Ready"), ("refused", "Refused")],
                        default="reading",
                        max_length=10,
                    ),
                ),
                ("problems", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("requested_at", models.DateTimeField(blank=True, null=True)),
                ("previews", models.JSONField(default=dict)),
                ("git_ref", models.CharField(blank=True, max_length=1024)),
                ("archive", models.BinaryField(null=True)),
                ("package_json", models.BinaryField(null=True)),
                ("kndl_json", models.BinaryField(null=True)),
                ("name", models.CharField(blank=True, max_length=214)),
                ("version", models.CharField(blank=True, max_length=256)),
                ("commit", models.CharField(blank=True, max_length=64)),
                ("manifest", models.JSONField(null=True)),
                ("icon_file", models.BinaryField(null=True)),
                ("meant_for", models.CharField(blank=True, max_length=214)),
                (
                    "reader",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="drafts", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="Icon",
            fields=[
                (
                    "server",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="packages.server",
                    ),
                ),
                ("content", models.BinaryField()),
                ("content_type", models.CharField(max_length=40)),
            ],
        ),
        migrations.CreateModel(
            name="IconFile",
            fields=[
                (
                    "revision",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="packages.revision",
                    ),
                ),
                ("content", models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name="server",
            name="current",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="packages.revision"
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="server",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="revisions", to="packages.server"
            ),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(fields=("server", "number"), name="one_revision_per_number"),
        ),
    ]
