"""Magics, cell displays and widgets."""
