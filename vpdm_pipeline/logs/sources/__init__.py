"""Logs that are fetched into the inbox: from a database, or from an object store."""
