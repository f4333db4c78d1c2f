"""Django settings. docs/configuration.md describes each variable."""

from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import global_settings
from django.core.exceptions import ImproperlyConfigured

from kafkamcp import __version__
from kafkamcp import environment as read
from kafkamcp.config.files import find_config_file
from kafkamcp.config.reading import default_data_dir, read_config
from kafkamcp.config.schema import host_and_port
from kafkamcp.environment import env, setting

VERSION = __version__
PACKAGE_DIR = Path(__file__).parent

CONFIG_FILE = find_config_file()
CONFIG = read_config(CONFIG_FILE)

# Storage

# With a named database, processes share rows and so must share the generated key too.
DATA_DIR = setting(
    "KAFKA_MCP_DATA_DIR",
    read.folder,
    default_data_dir(None if setting("DATABASE_URL", str, "") else CONFIG_FILE),
)
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
OUTPUT_DIR = read.folder(CONFIG.output_dir) if CONFIG.output_dir else DATA_DIR / "exports"
REDIS_URL = setting("REDIS_URL", read.redis_url, "")

_database: dict[str, Any] = setting(
    "DATABASE_URL",
    env.db_url_config,
    {"ENGINE": "django.db.backends.sqlite3", "NAME": str(DATA_DIR / "kafkamcp.sqlite3")},
)
if _database.get("ENGINE") == "django.db.backends.sqlite3":
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
    }
elif _database.get("ENGINE") == "django.db.backends.postgresql":
    from kafkamcp.postgresql.timeouts import BoundedConnection

    _database["ENGINE"] = "kafkamcp.postgresql"
    _database["CONN_HEALTH_CHECKS"] = True
    _database["OPTIONS"] = {
        "connect_timeout": 5,
        # Otherwise a query to a host that has vanished waits for a quarter of an hour or more.
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 20_000,
        "pool": {
            "min_size": 1,
            "max_size": 16,
            "timeout": 5,
            "connection_class": BoundedConnection,
        },
        **_database.get("OPTIONS", {}),
    }
else:
    raise ImproperlyConfigured("DATABASE_URL must begin with postgres:// or sqlite://")
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

_export_folder = {
    "BACKEND": "django.core.files.storage.FileSystemStorage",
    "OPTIONS": {"location": OUTPUT_DIR, "file_permissions_mode": 0o600},
}
STORAGES = {
    **global_settings.STORAGES,
    "exports": setting("KAFKA_MCP_EXPORT_STORAGE", read.json_object, _export_folder),
}

# Secrets

SECRET_KEY = setting("KAFKA_MCP_SECRET_KEY", str, "")
if not SECRET_KEY and REDIS_URL:
    raise ImproperlyConfigured(
        "KAFKA_MCP_SECRET_KEY must be set along with REDIS_URL: every process needs the same key."
    )
SECRET_KEY = SECRET_KEY or read.stored_secret(DATA_DIR / "secret-key")
SECRET_KEY_FALLBACKS = read.listed("KAFKA_MCP_SECRET_KEY_FALLBACKS")

# HTTP

DEBUG = setting("KAFKA_MCP_DEBUG", read.boolean, False)
HTTP_HOST, HTTP_PORT = host_and_port(CONFIG.http.address)
BASE_PATH = CONFIG.http.base_path

_bound_host = "127.0.0.1" if HTTP_HOST in ("0.0.0.0", "::") else HTTP_HOST
_bound_host = f"[{_bound_host}]" if ":" in _bound_host else _bound_host
PUBLIC_URL = setting("KAFKA_MCP_PUBLIC_URL", read.origin, f"http://{_bound_host}:{HTTP_PORT}")
ALLOWED_HOSTS = [
    *("localhost", "127.0.0.1", "[::1]", _bound_host, urlsplit(PUBLIC_URL).hostname or ""),
    *read.listed("KAFKA_MCP_ALLOWED_HOSTS"),
]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]

# An https address means that a proxy ends TLS and sets X-Forwarded-Proto and X-Forwarded-For.
BEHIND_HTTPS_PROXY = PUBLIC_URL.startswith("https://")
if BEHIND_HTTPS_PROXY:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# First path segments that belong to the application, so that no endpoint may begin with one.
RESERVED_PATHS = frozenset(
    {"admin", "approvals", "audit", "exports", "favicon.ico", "healthz", "lag", "login"}
    | {"logout", "metrics", "static", "tokens"}
)

# Limits and lifetimes

MAX_BODY_BYTES = setting("KAFKA_MCP_MAX_BODY_BYTES", read.whole_number, 8 * 2**20)
# A cluster's form posts back the schema of each of its topic formats, of which there may be many.
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_BODY_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000
DATA_UPLOAD_MAX_NUMBER_FILES = 1_000
MAX_CALLS_PER_CALLER = setting("KAFKA_MCP_MAX_CALLS_PER_CALLER", read.whole_number, 128)
MAX_SCANS = setting("KAFKA_MCP_MAX_SCANS", read.whole_number, 128)
JOBS_PER_USER = setting("KAFKA_MCP_JOBS_PER_USER", read.whole_number, 5)
JOB_LEASE_SECONDS = setting("KAFKA_MCP_JOB_LEASE_SECONDS", read.whole_number, 30)
EXPORT_MAX_MB = setting("KAFKA_MCP_EXPORT_MAX_MB", read.whole_number, 10240)
EXPORT_HOURS = setting("KAFKA_MCP_EXPORT_HOURS", read.whole_number, 24)
APPROVAL_LIFETIME = timedelta(minutes=setting("KAFKA_MCP_APPROVAL_MINUTES", read.whole_number, 240))
AUDIT_RETENTION_DAYS = setting("KAFKA_MCP_AUDIT_RETENTION_DAYS", read.whole_number, 0)

# 0 means five of the collector's intervals.
LAG_STUCK_SECONDS = setting("KAFKA_MCP_LAG_STUCK_SECONDS", read.whole_number, 0)
PLAYGROUND_URL = setting(
    "KAFKA_MCP_PLAYGROUND_URL", str, "https://monedula.dev/kafka-simulator/playground"
)

# Django

INSTALLED_APPS = [
    "kafkamcp",
    "clusters",
    "audit",
    "endpoints",
    "endpoints.metrics",
    "endpoints.jobs",
    "clusters.lag",
    "kafkamcp.config",
    # The URL configuration loads the admin modules, which stdio can then do without.
    "kafkamcp.site.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "servestatic",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "kafkamcp.urls"
ASGI_APPLICATION = "kafkamcp.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel carries the checkout's templates inside the package.
        "DIRS": [PACKAGE_DIR / "templates", PACKAGE_DIR.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{validator}"}
    for validator in ("MinimumLengthValidator", "CommonPasswordValidator")
]
LOGIN_URL = "login"
STATIC_URL = f"{BASE_PATH}/static/"
SERVESTATIC_USE_FINDERS = True
TIME_ZONE = "UTC"
USE_I18N = False
FORMAT_MODULE_PATH = "kafkamcp.site.formats"

LOG_LEVEL = setting("LOG_LEVEL", read.log_level, "INFO")
_formatter = "PrettyFormatter" if setting("LOG_PRETTY", read.boolean, False) else "JsonFormatter"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"()": f"kafkamcp.logs.{_formatter}"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    # Libraries stay at WARNING whatever LOG_LEVEL says: their debug lines quote payloads.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        **{
            package: {"level": LOG_LEVEL}
            for package in ("kafkamcp", "endpoints", "tools", "clusters", "audit")
        },
    },
}
