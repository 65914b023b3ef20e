from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("agent_sessions", "0003_move_tokens_to_rows")]

    operations = [migrations.RemoveField(model_name="session", name="token_digest")]
