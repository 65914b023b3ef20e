import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("packages", "0001_initial")]

    operations = [
        migrations.AddField(model_name="draft", name="stops_shown", field=models.JSONField(default=dict)),
        migrations.AddField(
            model_name="draft",
            name="base",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="packages.revision",
            ),
        ),
    ]
