"""A shop of eight services on a real cluster, database and Prometheus.

No container runs. What each would do is worked out from the real state of the cluster and the database, and its status,
log and metrics all come from that one answer. So they agree with each other, and any change that would help does.
"""
