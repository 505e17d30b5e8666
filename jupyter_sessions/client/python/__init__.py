"""Python jobs: sending a function or a cell, and getting back what it returned or raised."""
