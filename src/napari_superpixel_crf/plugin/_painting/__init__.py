"""What the docks that learn from strokes share, with no Qt: painting, classes, undo, projects and autosave."""
