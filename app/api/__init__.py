"""The HTTP layer. It authenticates and parses a request, calls the facade in `app.turns`, and renders the reply."""
