"""The four potentials of Eq. 1, and the two detectors of interest regions."""
