"""From a mask to objects: splitting, outlines, measurements and scores."""
