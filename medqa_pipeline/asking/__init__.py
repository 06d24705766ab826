"""Getting replies for requests that have none: locks, budgets, pacing, retries and HTTP."""
