"""People's files, read as they were saved, and written so that text stays text."""
