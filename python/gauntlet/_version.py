# The binary's must be the same.
__version__ = "0.1.1"
