"""The types that every other part shares, and the published tables' declarations."""
