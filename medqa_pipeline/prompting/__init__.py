"""From a question to a prompt. No prompt depends on its own question's key."""
