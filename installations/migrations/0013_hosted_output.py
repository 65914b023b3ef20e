import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("installations", "0012_missing_features"),
    ]

    operations = [
        migrations.CreateModel(
            name="OutputLine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("stderr", "A line of stderr"),
                            ("exited", "How a process ended"),
                            ("refused", "A name that was refused"),
                        ],
                        max_length=10,
                    ),
                ),
                ("text", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "installation",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="output",
                        to="installations.installation",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
    ]
