"""Classifiers and dictionaries that know nothing of images."""
