"""Reading and writing images, masks and tables."""
