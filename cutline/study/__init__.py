"""Plans (the user's options) and studies (the results of applying a plan to a dataset)."""
