"""What this client calls itself, how long it waits, and how much it reads."""

CLIENT_ID = "kafkamcp"

# In seconds. The first is for each step of connecting and logging in.
CONNECT_TIMEOUT = 5.0
REQUEST_TIMEOUT = 10.0

MAX_BATCH_BYTES = 256 * 2**20
