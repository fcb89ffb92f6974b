"""The forms, widgets and rendered views from which the pages are assembled."""
