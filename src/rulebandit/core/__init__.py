"""The contracts, random numbers, compilation, saving and errors."""
