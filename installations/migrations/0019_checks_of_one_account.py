from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("installations", "0018_preset_of_a_setup")]

    operations = [
        migrations.AddField(model_name="account", name="checks_asked", field=models.PositiveIntegerField(default=0)),
        migrations.AddField(model_name="account", name="checks_done", field=models.PositiveIntegerField(default=0)),
    ]
