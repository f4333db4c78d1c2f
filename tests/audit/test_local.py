from django.conf import settings

from audit.command_line import local_user
from audit.models import AuditRecord
from tests.support.rows import unique
from tests.support.server import run


def test_a_process_without_an_account_is_named_by_its_number(monkeypatch):
    for variable in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr("os.getuid", lambda: 1_000_660_000)

    assert local_user() == "uid 1000660000"


def test_a_superuser_made_on_the_command_line_is_audited(database):
    name = unique("root")

    run(
        settings.DATA_DIR,
        "createsuperuser",
        "--no-input",
        f"--username={name}",
        "--email=a@example.com",
    )

    record = AuditRecord.objects.get(action="superuser added", targets=name)
    assert (record.user, record.local_user) == (local_user(), True)
