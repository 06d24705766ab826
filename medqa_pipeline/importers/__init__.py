"""Importing replies that other tools saved."""
