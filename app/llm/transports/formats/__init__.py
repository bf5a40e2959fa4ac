"""The providers' wire formats: how each takes a request, and how it streams a reply."""
