"""Plots and HTML pages, made from saved files alone."""
