"""What is known of a word apart from the logs: frequency ranks, subwords and vectors."""
