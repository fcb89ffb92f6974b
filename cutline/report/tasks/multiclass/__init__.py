"""The presenters of the tasks with several classes, and the heat map and sections that they share."""
