"""The napari plugin. Only `widgets` imports Qt; the rest works on a `ViewerModel`, with no screen."""
