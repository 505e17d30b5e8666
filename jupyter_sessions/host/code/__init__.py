"""What a run saw of its project: noting it, comparing it, and writing it out again."""
