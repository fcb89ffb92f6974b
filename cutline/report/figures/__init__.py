"""Plotly figures as plain dictionaries, which the app and the HTML report draw with the same script."""
