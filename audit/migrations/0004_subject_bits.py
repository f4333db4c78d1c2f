from django.db import migrations, models

COLUMNS = ["user", "action", "endpoint", "cluster", "outcome", "writes"]


class Migration(migrations.Migration):
    dependencies = [("audit", "0003_job_kind")]

    operations = [
        migrations.RenameField("auditsubject", "company", "subject_bits"),
        # The database renames the column within its index, so a large one is not built again.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveIndex("auditsubject", "audit_by_subject"),
                migrations.AddIndex(
                    "auditsubject",
                    models.Index(
                        fields=["kind", "name", "time", "record", "subject_bits", *COLUMNS],
                        name="audit_by_subject",
                    ),
                ),
            ]
        ),
    ]
