"""`inquest eval`: stages incidents on scratch systems, and scores a model's work on them."""
