"""Qt widgets. Each one passes input to the controller, and shows its state in `refresh`."""
