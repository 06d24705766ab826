"""Internal. From a question to a prompt. Nothing here is ever given a key."""
