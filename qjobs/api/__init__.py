"""One function for each command. The command line and the estimators are thin users of these."""
