"""The sweep: confusion counts at every threshold, from each class's sorted scores."""
