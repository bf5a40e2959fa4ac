"""Logs in Elasticsearch, which answers the same requests as OpenSearch."""

from app.toolsets.builtin.opensearch import open_toolset

__all__ = ["open_toolset"]
