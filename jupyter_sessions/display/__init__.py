"""A run as text, HTML and table rows."""
