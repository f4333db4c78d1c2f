from django.apps import AppConfig, apps
from django.db.models.signals import post_migrate


class KafkaMcpConfig(AppConfig):
    name = "kafkamcp"

    def ready(self) -> None:
        from kafkamcp.roles import create_roles

        # Sessions is the last app with models, so every permission exists by its turn.
        post_migrate.connect(create_roles, sender=apps.get_app_config("sessions"))
