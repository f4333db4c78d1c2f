from django.apps.registry import Apps
from django.db import migrations, models


def copy_columns(apps: Apps, _: object) -> None:
    record = apps.get_model("audit", "AuditRecord").objects.filter(pk=models.OuterRef("record"))
    columns = ["user", "action", "endpoint", "cluster", "outcome", "writes"]
    apps.get_model("audit", "AuditSubject").objects.update(
        **{column: record.values(column) for column in columns}
    )


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0001_initial"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="auditsubject",
            name="audit_by_subject",
        ),
        migrations.AddField(
            model_name="auditsubject",
            name="action",
            field=models.CharField(blank=True, max_length=128),
        ),
        migrations.AddField(
            model_name="auditsubject",
            name="cluster",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="auditsubject",
            name="endpoint",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="auditsubject",
            name="outcome",
            field=models.CharField(blank=True, max_length=16),
        ),
        migrations.AddField(
            model_name="auditsubject",
            name="user",
            field=models.CharField(blank=True, max_length=150),
        ),
        migrations.AddField(
            model_name="auditsubject",
            name="writes",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="auditsubject",
            name="company",
            field=models.BigIntegerField(default=-1),
        ),
        migrations.RunPython(copy_columns, migrations.RunPython.noop),
        migrations.AddIndex(
            model_name="auditsubject",
            index=models.Index(
                fields=[
                    "kind",
                    "name",
                    "time",
                    "record",
                    "company",
                    "user",
                    "action",
                    "endpoint",
                    "cluster",
                    "outcome",
                    "writes",
                ],
                name="audit_by_subject",
            ),
        ),
    ]
