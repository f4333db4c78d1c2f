"""Makes the admin write times as the other pages do."""

DATETIME_FORMAT = "Y-m-d H:i e"
