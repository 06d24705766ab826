"""From scores to metrics, comparisons and drift verdicts."""
