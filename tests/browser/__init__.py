"""A package, so that its fixtures can last for this folder."""
