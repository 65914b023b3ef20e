from django.db import migrations


class Migration(migrations.Migration):
    """Apart from the changes to the tables, which PostgreSQL refuses in a transaction that has written rows."""

    dependencies = [("agent_sessions", "0002_session_tokens")]

    operations = [
        migrations.RunSQL(
            "INSERT INTO agent_sessions_sessiontoken (session_id, digest, made_at) "
            "SELECT id, token_digest, started_at FROM agent_sessions_session"
        ),
    ]
