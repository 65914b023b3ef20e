import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("plugins", "0003_read_stored_plugins_again"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="plugindraft",
            options={"default_related_name": "plugin_drafts", "ordering": ["-created_at"]},
        ),
        migrations.AlterField(
            model_name="plugindraft",
            name="reader",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL),
        ),
    ]
