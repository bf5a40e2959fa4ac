"""`inquest demo`: a sample shop that really breaks, and a scripted model that investigates it."""
