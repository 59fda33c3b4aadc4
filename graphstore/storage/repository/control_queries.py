"""The queries that the connection itself runs."""

PING_QUERY = "RETURN 1"

# Every write transaction starts with this, so the Store node's lock orders all writers on all machines.
# It must not read the property that it sets. Such an update waits for the node's lock while holding a second
# lock, which the current writer needs for its own next update, so the two would deadlock.
LOCK_STORE_QUERY = "MATCH (s:Store {key: 0}) SET s.lock = true REMOVE s.lock"
