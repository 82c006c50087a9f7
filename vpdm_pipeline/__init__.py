"""What each learner knows, from an app's answer logs."""
