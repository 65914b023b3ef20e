from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0003_call_totals"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="call",
            name="gateway_cal_session_0e39c3_idx",
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                models.Func(
                    "session_id",
                    output_field=models.TextField(),
                    template="SUBSTR(CAST(%(expressions)s AS TEXT), 1, 2)",
                ),
                models.F("id"),
                models.F("session_id"),
                name="calls_by_session",
            ),
        ),
    ]
