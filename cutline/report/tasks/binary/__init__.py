"""The presenters of the tasks with two classes, and the sections and slider table that they share."""
