"""The staged incidents. Their causes and remedies are model-labelled."""

from app.evaluation.incidents import cluster, database, from_cluster, from_database, hands_off, host, metrics, shop

_IN_ONE_SYSTEM = (shop, metrics, database, cluster, host)
_ACROSS_SYSTEMS = (from_database, from_cluster, hands_off)
INCIDENTS = tuple(incident for module in (*_IN_ONE_SYSTEM, *_ACROSS_SYSTEMS) for incident in module.INCIDENTS)
