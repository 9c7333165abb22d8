"""One object from clicks: several kinds of proposals, a vote among them, and a border at full resolution."""
