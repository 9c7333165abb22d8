"""Runs over many files, which can be stopped and resumed."""

import lazy_loader

# Lazy, so that the loop and the check can be used without importing the CRF.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
