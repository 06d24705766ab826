"""The data folder: its layout, the store of files, the archive of replies, the history and the database."""
