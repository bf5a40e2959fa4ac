"""Takes turns from the queue, recovers those whose worker is gone, and limits the queue's length."""
