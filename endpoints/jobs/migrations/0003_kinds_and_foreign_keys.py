import json
from typing import Any

from django.conf import settings
from django.db import migrations, models
from django.db.models.functions import Cast, Concat

MODELS = ("job", "export")
TARGETS = {
    "endpoint": "endpoints.Endpoint",
    "cluster": "clusters.Cluster",
    "user": settings.AUTH_USER_MODEL,
}


def add_keys(model: str) -> Any:
    for name, target in TARGETS.items():
        yield migrations.RenameField(model, name, f"{name}_name")
        if name != "user":
            yield migrations.RenameField(model, f"{name}_id", f"old_{name}")
        key = models.ForeignKey(target, models.SET_NULL, null=True, related_name="+")
        yield migrations.AddField(model, name, key)


def convert_rows(apps: Any, schema_editor: Any) -> None:
    """A key whose target has been deleted stays null."""
    endpoints, clusters, users = (apps.get_model(name).objects for name in TARGETS.values())
    owners = users.annotate(owner=Concat(models.Value("user:"), Cast("pk", models.CharField())))
    for model in MODELS:
        apps.get_model("scans", model).objects.update(
            endpoint=endpoints.filter(pk=models.OuterRef("old_endpoint")).order_by().values("pk"),
            cluster=clusters.filter(pk=models.OuterRef("old_cluster")).order_by().values("pk"),
            user=owners.filter(owner=models.OuterRef("owner")).values("pk"),
        )
    for job in apps.get_model("scans", "job").objects.filter(state__in=["queued", "running"]):
        plan = json.loads(bytes(job.plan))
        plan.setdefault("history", {"started": int(job.created_at.timestamp() * 1000)})
        # `merged` has other field names now, and a job starts again if `masks` is out of date.
        job.plan, job.masks = json.dumps(plan).encode(), ""
        job.save()
    # PostgreSQL alters no table that has deferred checks pending.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [
        ("scans", "0002_restart_unfinished_jobs"),
        ("endpoints", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]
    operations = [
        migrations.AddField(
            "job",
            "kind",
            models.CharField(max_length=64, default="search_messages"),
            preserve_default=False,
        ),
        migrations.RenameField("job", "findings", "merged"),
        migrations.RenameField("job", "ticket", "message_number"),
        migrations.RenameField("job", "ticket_sent_at", "message_sent_at"),
        migrations.RenameField("jobrange", "part", "export_part"),
        migrations.RemoveField("job", "stalled_ranges"),
        *(operation for model in MODELS for operation in add_keys(model)),
        migrations.RunPython(convert_rows),
        *(migrations.RemoveField(model, "old_endpoint") for model in MODELS),
        *(migrations.RemoveField(model, "old_cluster") for model in MODELS),
    ]
