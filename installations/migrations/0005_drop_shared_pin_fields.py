from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("installations", "0004_pins_for_each_account")]

    operations = [
        migrations.RemoveField(model_name="installation", name="pinned_at"),
        migrations.RemoveField(model_name="toolpin", name="approved_at"),
        migrations.RemoveField(model_name="toolpin", name="current"),
    ]
