import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("packages", "0001_initial"),
        ("workspaces", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="OAuthOverride",
            fields=[
                (
                    "server",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="oauth_override",
                        serialize=False,
                        to="packages.server",
                    ),
                ),
                ("origin", models.CharField(max_length=300)),
                ("accept_issuer_mismatch", models.BooleanField(default=False)),
                ("resource", models.CharField(blank=True, max_length=2048)),
                ("omit_resource", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name": "OAuth override",
            },
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=80)),
                ("qualifier", models.CharField(db_index=True, max_length=64)),
                (
                    "scope",
                    models.CharField(
                        choices=[
                            ("repos", "Some Repos"),
                            ("workspace", "A whole Workspace"),
                            ("global", "Every Workspace"),
                        ],
                        max_length=10,
                    ),
                ),
                ("allowed_tools", models.JSONField(blank=True, null=True)),
                ("tools_only", models.BooleanField(default=False)),
                (
                    "accounts",
                    models.CharField(
                        choices=[("shared", "One shared account"), ("personal", "Each member's own account")],
                        default="shared",
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("checks_asked", models.PositiveIntegerField(default=0)),
                ("checks_done", models.PositiveIntegerField(default=0)),
                ("checked_at", models.DateTimeField(blank=True, null=True)),
                ("check_code", models.CharField(blank=True, db_index=True, max_length=20)),
                ("check_problem", models.TextField(blank=True)),
                ("pinned_at", models.DateTimeField(blank=True, null=True)),
                ("unlisted_issuers", models.TextField(blank=True, editable=False)),
                ("off_for", models.ManyToManyField(blank=True, related_name="turned_off", to="workspaces.repo")),
                ("repos", models.ManyToManyField(blank=True, related_name="installations", to="workspaces.repo")),
                (
                    "server",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="installations", to="packages.server"
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="installations",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["name", "id"],
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("origin", models.CharField(max_length=300)),
                ("issuer", models.CharField(max_length=2048)),
                ("sealed", models.BinaryField()),
                ("connected_by", models.CharField(max_length=150)),
                ("connected_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("scopes", models.JSONField(default=list)),
                ("wanted_scopes", models.JSONField(blank=True, null=True)),
                ("lost", models.TextField(blank=True)),
                ("refreshing_until", models.DateTimeField(blank=True, null=True)),
                ("refresh_problem", models.TextField(blank=True)),
                (
                    "member",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="connections",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "installation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)ss",
                        to="installations.installation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="OAuthClient",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("origin", models.CharField(max_length=300)),
                ("issuer", models.CharField(max_length=2048)),
                ("sealed", models.BinaryField()),
                ("client_id", models.CharField(max_length=2048)),
                ("by_hand", models.BooleanField(default=False)),
                (
                    "installation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)ss",
                        to="installations.installation",
                    ),
                ),
            ],
            options={
                "verbose_name": "OAuth client",
            },
        ),
        migrations.CreateModel(
            name="SignIn",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("origin", models.CharField(max_length=300)),
                ("issuer", models.CharField(max_length=2048)),
                ("sealed", models.BinaryField()),
                ("state_digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                ("busy_until", models.DateTimeField(blank=True, null=True)),
                (
                    "installation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)ss",
                        to="installations.installation",
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "verbose_name": "sign-in",
            },
        ),
        migrations.CreateModel(
            name="ToolPin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(choices=[("tool", "Tool"), ("instructions", "Instructions")], max_length=12)),
                ("name", models.CharField(max_length=256)),
                ("sha256", models.CharField(max_length=64)),
                ("definition", models.TextField()),
                ("approved_at", models.DateTimeField(blank=True, null=True)),
                ("current", models.BooleanField(default=True)),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="first seen")),
                (
                    "installation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tool_pins",
                        to="installations.installation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Value",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("origin", models.CharField(max_length=300)),
                ("key", models.CharField(max_length=64)),
                ("header", models.CharField(max_length=128)),
                ("sealed", models.BinaryField()),
                ("set_by", models.CharField(max_length=150)),
                ("set_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "installation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="values",
                        to="installations.installation",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="installation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("scope", "global"), ("workspace", None)),
                    models.Q(models.Q(("scope", "global"), _negated=True), ("workspace__isnull", False)),
                    _connector="OR",
                ),
                name="only_global_installations_lack_a_workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="connection",
            constraint=models.UniqueConstraint(fields=("installation", "member"), name="one_account_per_member"),
        ),
        migrations.AddConstraint(
            model_name="connection",
            constraint=models.UniqueConstraint(
                condition=models.Q(("member", None)), fields=("installation",), name="one_shared_account"
            ),
        ),
        migrations.AddConstraint(
            model_name="oauthclient",
            constraint=models.UniqueConstraint(fields=("installation",), name="one_client_per_installation"),
        ),
        migrations.AddIndex(
            model_name="toolpin",
            index=models.Index(
                condition=models.Q(("approved_at", None)), fields=["installation"], name="waiting_tool_pins"
            ),
        ),
        migrations.AddConstraint(
            model_name="toolpin",
            constraint=models.UniqueConstraint(fields=("installation", "sha256"), name="one_pin_per_hash"),
        ),
        migrations.AddConstraint(
            model_name="value",
            constraint=models.UniqueConstraint(fields=("installation", "key"), name="one_value_per_key"),
        ),
    ]
