import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0002_secret_masking_and_sign_in_generation"),
    ]

    operations = [
        migrations.AddField(
            model_name="secret",
            name="was_given",
            field=models.BooleanField(default=False, verbose_name="agents have had it"),
        ),
        migrations.CreateModel(
            name="RetiredValue",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sealed", models.BinaryField()),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="retired_values",
                        to="workspaces.workspace",
                    ),
                ),
            ],
        ),
    ]
