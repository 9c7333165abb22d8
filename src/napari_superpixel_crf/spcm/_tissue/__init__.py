"""Tissue maps: features on a grid of cells, what is learned from them, and the cut over superpixels."""
