from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0003_cluster_limits"),
    ]

    operations = [
        migrations.CreateModel(
            name="SentRecord",
            fields=[
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("sending", "Sending"),
                            ("written", "Written"),
                            ("unknown", "Unknown"),
                        ],
                        default="sending",
                        max_length=8,
                    ),
                ),
                ("sent_at", models.DateTimeField(db_index=True)),
                ("partition", models.IntegerField(null=True)),
                ("offset", models.BigIntegerField(null=True)),
            ],
            options={
                "default_permissions": [],
            },
        ),
    ]
