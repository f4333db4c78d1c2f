from typing import Any

from django.db import migrations


def restart_unfinished(apps: Any, schema_editor: Any) -> None:
    """What they have found counts aborted records, and comes from a clock that stood at 1970.

    A worker starts a job afresh when its digest of the masks is not the present one.
    """
    jobs = apps.get_model("scans", "Job").objects.using(schema_editor.connection.alias)
    jobs.filter(state__in=["queued", "running"]).update(masks="")


class Migration(migrations.Migration):
    dependencies = [("scans", "0001_initial")]
    operations = [migrations.RunPython(restart_unfinished, migrations.RunPython.noop)]
