from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("plugins", "0007_read_stored_versions_a_second_time"),
    ]

    operations = [
        migrations.AddField(
            model_name="plugin",
            name="stored_hostings",
            field=models.JSONField(blank=True, default=dict),
        ),
    ]
