"""Commands that belong to the project, not to the kernel or the tab."""
