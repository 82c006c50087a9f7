"""The served model against later answers, and groups of learners against each other."""
