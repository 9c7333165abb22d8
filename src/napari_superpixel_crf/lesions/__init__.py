"""Lesions: their measurements, descriptors and retrieval."""
