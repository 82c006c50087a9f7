"""The one folder that holds all state: its layout, the inbox and the stored results."""
