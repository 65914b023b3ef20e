from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="OwedAnswer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stream", models.CharField(max_length=32)),
                ("message_id", models.TextField()),
                ("event", models.TextField()),
                ("due_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(db_index=True)),
                ("session_id", models.UUIDField()),
                ("workspace_id", models.BigIntegerField()),
                ("member_id", models.BigIntegerField()),
                ("member", models.CharField(max_length=150)),
                ("repo", models.CharField(blank=True, max_length=200)),
                ("qualifier", models.CharField(max_length=64)),
                ("installation_id", models.BigIntegerField(blank=True, null=True)),
                ("server", models.CharField(blank=True, max_length=214)),
                ("method", models.CharField(max_length=128)),
                ("tool", models.CharField(blank=True, max_length=256)),
                ("outcome", models.CharField(max_length=20)),
                ("duration_ms", models.FloatField()),
            ],
            options={
                "ordering": ["-id"],
                "indexes": [
                    models.Index(
                        models.Func("id", output_field=models.BigIntegerField(), template="%(expressions)s / 16384"),
                        models.F("session_id"),
                        name="calls_by_session",
                    ),
                    models.Index(fields=["workspace_id", "id"], name="gateway_cal_workspa_a784bc_idx"),
                ],
            },
        ),
        migrations.CreateModel(
            name="CallTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("workspace_id", models.BigIntegerField(default=0)),
                ("calls", models.BigIntegerField(default=0)),
                ("errors", models.BigIntegerField(default=0)),
                ("timed", models.BigIntegerField(default=0)),
                ("total_ms", models.FloatField(default=0)),
                ("max_ms", models.FloatField(default=0)),
                ("last_call_id", models.BigIntegerField(db_index=True, default=0)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("workspace_id", "at"), name="one_total_an_hour")],
            },
        ),
    ]
