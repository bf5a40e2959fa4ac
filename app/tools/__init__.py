"""What the engine knows of tools: the seam that toolsets implement, admission, policy and planning."""
