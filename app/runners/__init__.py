"""Both ends of a remote call: the toolsets that the service sees, and the process that dials in to run them."""
