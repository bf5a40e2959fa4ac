"""Makes text fit to store and show: cleaned, capped, and without secrets."""
