from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

MIB = 1024 * 1024


def create_tiers(apps: Any, schema_editor: Any) -> None:
    tiers = apps.get_model("policy", "Tier").objects
    trusted = {"private_addresses": True, "deadline_seconds": 3600, "calls_per_minute": 12_000}
    for name in ("local", "first-party"):
        tiers.create(name=name, release=["*"], max_reply_bytes=1024 * MIB, **trusted)
    tiers.create(
        name="third-party", release=["*"], deadline_seconds=900, calls_per_minute=6000, max_reply_bytes=256 * MIB
    )


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("workspaces", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SigningKey",
            fields=[
                ("kid", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("public_jwk", models.JSONField()),
                ("sealed_private_key", models.BinaryField()),
                ("signs_from", models.DateTimeField()),
            ],
            options={
                "ordering": ["-signs_from"],
            },
        ),
        migrations.CreateModel(
            name="Tier",
            fields=[
                ("name", models.CharField(max_length=20, primary_key=True, serialize=False)),
                (
                    "release",
                    models.JSONField(
                        blank=True, default=list, help_text="The most that any of its Endpoints may release."
                    ),
                ),
                (
                    "private_addresses",
                    models.BooleanField(default=False, help_text="Whether its Endpoints may be private."),
                ),
                ("global_installations", models.BooleanField(default=True)),
                (
                    "on_drift",
                    models.CharField(choices=[("block", "Block"), ("log", "Log")], default="block", max_length=10),
                ),
                ("deadline_seconds", models.PositiveIntegerField()),
                ("calls_per_minute", models.PositiveIntegerField(help_text="For each Session.")),
                ("max_reply_bytes", models.PositiveBigIntegerField()),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("origin", models.CharField(max_length=300, unique=True)),
                ("release", models.JSONField(blank=True, default=list)),
                ("all_workspaces", models.BooleanField(default=True)),
                (
                    "plain_http",
                    models.BooleanField(default=False, help_text="Allow http:// although it is not on loopback."),
                ),
                (
                    "issuers",
                    models.JSONField(
                        blank=True, default=list, help_text="OAuth issuers on other origins that it may name."
                    ),
                ),
                ("ca_pem", models.TextField(blank=True, verbose_name="private CA")),
                ("spki_sha256", models.JSONField(blank=True, default=list, verbose_name="public-key pins")),
                (
                    "auth",
                    models.CharField(
                        choices=[
                            ("none", "None"),
                            ("workload_identity", "Workload identity"),
                            ("mtls", "mTLS"),
                            ("client_credentials", "OAuth client credentials"),
                        ],
                        default="none",
                        max_length=20,
                    ),
                ),
                ("auth_header", models.CharField(default="Authorization", max_length=128)),
                (
                    "auth_issuer",
                    models.CharField(blank=True, help_text="Where the Hub gets its access tokens.", max_length=2048),
                ),
                ("auth_scopes", models.JSONField(blank=True, default=list)),
                (
                    "platform_token",
                    models.BooleanField(
                        default=False,
                        help_text="Trade the JWT in HUB_WORKLOAD_TOKEN_FILE at the issuer, not one that the Hub signs.",
                    ),
                ),
                ("client_id", models.CharField(blank=True, max_length=400)),
                (
                    "credential",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("client_secret", "Client Secret"),
                            ("private_key", "Private Key"),
                            ("client_certificate", "Client Certificate"),
                        ],
                        editable=False,
                        max_length=20,
                    ),
                ),
                ("sealed_credential", models.BinaryField(null=True)),
                ("paths", models.JSONField(blank=True, default=list)),
                ("tools", models.JSONField(blank=True, default=list)),
                ("private_addresses", models.BooleanField(default=True)),
                ("global_installations", models.BooleanField(default=True)),
                ("on_drift", models.CharField(blank=True, choices=[("block", "Block"), ("log", "Log")], max_length=10)),
                ("deadline_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("calls_per_minute", models.PositiveIntegerField(blank=True, null=True)),
                ("max_reply_bytes", models.PositiveBigIntegerField(blank=True, null=True)),
                ("approved_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("workspaces", models.ManyToManyField(blank=True, related_name="endpoints", to="workspaces.workspace")),
                (
                    "tier",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="endpoints", to="policy.tier"
                    ),
                ),
            ],
            options={
                "ordering": ["origin"],
            },
        ),
        migrations.RunPython(create_tiers),
    ]
