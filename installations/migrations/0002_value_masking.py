from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("installations", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="value",
            name="masked",
            field=models.BooleanField(blank=True, null=True),
        ),
    ]
