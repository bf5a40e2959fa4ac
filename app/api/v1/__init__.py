"""The routes under /v1, with one module for each kind of resource."""
