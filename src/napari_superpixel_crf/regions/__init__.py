"""Superpixels, filters and region statistics, shared by both papers."""
