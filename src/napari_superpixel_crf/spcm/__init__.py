"""Superpixel co-occurrence: dictionaries, descriptors and what is built on them (Liauchuk and Kovalev)."""
