"""The estimators and vote ratings, on a table of the user's own."""
