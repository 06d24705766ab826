"""Internal. One plain function for each asset. Nothing here knows Dagster."""
