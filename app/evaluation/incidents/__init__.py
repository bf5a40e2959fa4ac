"""The staged incidents. Their causes and remedies are model-labelled."""

from app.evaluation.incidents import cluster, database, host, metrics, shop

INCIDENTS = (*shop.INCIDENTS, *metrics.INCIDENTS, *database.INCIDENTS, *cluster.INCIDENTS, *host.INCIDENTS)
