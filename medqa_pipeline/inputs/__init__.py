"""What comes from outside: sources, table files and images."""
