"""Other products' HTTP APIs, each translated to and from Inquest's own turns."""
