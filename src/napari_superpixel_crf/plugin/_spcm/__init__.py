"""What the "SPCM" dock does, with no Qt."""
