"""Qt widgets. A panel passes input to its controller, and shows its state in `refresh`."""
