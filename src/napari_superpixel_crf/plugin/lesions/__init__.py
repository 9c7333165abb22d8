"""What the "Lesions" dock does, with no Qt."""
