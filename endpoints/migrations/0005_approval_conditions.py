from django.apps.registry import Apps
from django.db import migrations

PREFIX = "topics with id "


def move_topic_ids_to_conditions(apps: Apps, _schema_editor: object) -> None:
    """A waiting request held each topic's id among its losses, the source's first."""
    for approval in apps.get_model("endpoints", "Approval").objects.filter(state="pending"):
        for item in approval.items:
            if "stakes" not in item:
                continue
            target = item["target"]
            names = [name for name in item["stakes"] if name.startswith(PREFIX)]
            topics = [target["topic"], target["destination"]]
            item["conditions"] = {
                f"id of topic {topic}": name.removeprefix(PREFIX)
                for topic, name in zip(topics, names, strict=False)
            }
            item["partial_conditions"] = True
            item["loss_counts"] = {
                key: n for key, n in item.pop("stakes").items() if key not in names
            }
        approval.save(update_fields=["items"])


class Migration(migrations.Migration):
    dependencies = [("endpoints", "0004_sent_record")]

    operations = [migrations.RunPython(move_topic_ids_to_conditions, migrations.RunPython.noop)]
