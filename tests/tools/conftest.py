from tests.support.groups import stage  # noqa: F401
