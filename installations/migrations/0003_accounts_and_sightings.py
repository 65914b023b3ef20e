import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("installations", "0002_value_masking"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Account",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("pinned_at", models.DateTimeField(blank=True, null=True)),
                ("checked_at", models.DateTimeField(blank=True, null=True)),
                ("check_code", models.CharField(blank=True, max_length=20)),
                ("check_problem", models.TextField(blank=True)),
                ("calls_code", models.CharField(blank=True, max_length=20)),
                ("calls_problem", models.TextField(blank=True)),
                ("calls_failed_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("session_id", models.UUIDField(blank=True, null=True)),
                ("kind", models.CharField(choices=[("tool", "Tool"), ("instructions", "Instructions")], max_length=12)),
                ("name", models.CharField(max_length=256)),
                ("sha256", models.CharField(max_length=64)),
                ("is_current", models.BooleanField(default=True)),
                ("is_approved", models.BooleanField(default=False)),
            ],
        ),
        migrations.RemoveIndex(
            model_name="toolpin",
            name="waiting_tool_pins",
        ),
        migrations.AddField(
            model_name="toolpin",
            name="decided_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="toolpin",
            name="only_sessions",
            field=models.BooleanField(default=False, verbose_name="only shown to Sessions"),
        ),
        migrations.AddField(
            model_name="toolpin",
            name="state",
            field=models.CharField(
                choices=[
                    ("first_list", "First list"),
                    ("approved", "Approved"),
                    ("waiting", "Waiting"),
                    ("declined", "Declined"),
                    ("withdrawn", "Withdrawn"),
                ],
                default="waiting",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="account",
            name="installation",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="server_accounts",
                to="installations.installation",
            ),
        ),
        migrations.AddField(
            model_name="account",
            name="member",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="toolpin",
            name="first_shown_to",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="installations.account",
            ),
        ),
        migrations.AddIndex(
            model_name="toolpin",
            index=models.Index(
                condition=models.Q(("state", "waiting")), fields=["installation"], name="waiting_tool_pins"
            ),
        ),
        migrations.AddField(
            model_name="sighting",
            name="account",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="sightings", to="installations.account"
            ),
        ),
        migrations.AddConstraint(
            model_name="account",
            constraint=models.UniqueConstraint(fields=("installation", "member"), name="one_server_account_per_member"),
        ),
        migrations.AddConstraint(
            model_name="account",
            constraint=models.UniqueConstraint(
                condition=models.Q(("member", None)), fields=("installation",), name="one_shared_server_account"
            ),
        ),
    ]
