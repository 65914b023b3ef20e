from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("policy", "0002_tiers"),
    ]

    operations = [
        migrations.AddField(
            model_name="endpoint",
            name="platform_token",
            field=models.BooleanField(
                default=False,
                help_text="Trade the JWT in HUB_WORKLOAD_TOKEN_FILE at the issuer, not one that the Hub signs.",
            ),
        ),
    ]
