"""The Celery application: on Redis if REDIS_URL is set, and otherwise on a folder."""

import sys

from celery import Celery
from django.conf import settings

_import_path = sys.path.copy()
app = Celery("kafkamcp")
# Celery puts the working directory first. Under stdio that is somebody's project, not our code.
sys.path[:] = _import_path
app.conf.update(
    task_ignore_result=True,
    # A job's state is in the database, so a message that cannot be sent is simply sent later.
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # A job has one message at a time, so prefetching holds none back. With a limit, a thread pool
    # would take its next message only after a pause.
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)
if settings.REDIS_URL:
    app.conf.update(
        broker_url=settings.REDIS_URL,
        broker_transport_options={
            "global_keyprefix": "kafkamcp:",
            "socket_connect_timeout": 2,
            "socket_timeout": 5,
            "max_retries": 0,
        },
    )
    if settings.REDIS_URL.lower().startswith("rediss:"):
        # Kombu's default accepts any certificate. A URL's own `ssl_` options replace this, and
        # leave the rest to redis-py, which checks both the certificate and the host name.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": "required"}
else:
    _folder = settings.DATA_DIR / "queue"
    _folder.mkdir(exist_ok=True)
    app.conf.update(
        broker_url="filesystem://localhost",
        broker_transport="endpoints.jobs.folder_queue:Transport",
        broker_transport_options={
            "data_folder_in": str(_folder),
            "data_folder_out": str(_folder),
            "control_folder": str(_folder / "control"),
            "polling_interval": 0.1,
        },
    )
