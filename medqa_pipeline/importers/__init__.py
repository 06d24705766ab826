"""Internal. Replies that other tools saved, one file a format."""
