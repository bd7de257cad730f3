"""Plots and the HTML page. They take arrays and text, and know nothing of runs.

The package is not named `report`, because importing it would hide the function `qjobs.report`.
"""
