from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0005_approval_conditions"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="scopes",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="scope",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="maskingrule",
            name="keep",
            field=models.TextField(
                blank=True,
                help_text="One path a line. Every other field and header is hidden; @key keeps the key.",
                verbose_name="keep only",
            ),
        ),
        migrations.AddField(
            model_name="maskingrule",
            name="tags",
            field=models.TextField(
                blank=True,
                help_text="One a line, such as PII. Fields tagged so are hidden.",
                verbose_name="schema tags",
            ),
        ),
    ]
