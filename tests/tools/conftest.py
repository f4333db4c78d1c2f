from tests.support.groups import workload  # noqa: F401
