"""The expert for stained blobs, and how it frees colours of the exposure."""
