"""A PostgreSQL connection that a call does not wait on for ever.

A frozen server's kernel still acknowledges every packet, so no TCP timeout notices it, and
`statement_timeout` is the frozen server's own job.
"""

from typing import Any

import psycopg

from endpoints.mcp.threads import query_seconds


class BoundedConnection(psycopg.Connection[Any]):
    def wait(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().wait(*arguments, **{"timeout": query_seconds.get(), **options})
        except psycopg.errors._WaitTimeout:
            # The answer may still come, so the connection cannot be used again.
            self.pgconn.finish()
            raise psycopg.OperationalError("The database did not answer in time.") from None
