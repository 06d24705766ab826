"""From a reply and a key to a score."""
