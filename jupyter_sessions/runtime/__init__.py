"""Sessions and the rules that they follow."""
